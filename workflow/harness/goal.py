"""The rule for reaching a goal."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

REWARD_TAG = "Environment/Cumulative Reward"
LESSON_TAG = "Environment/Lesson Number/{}"


class Crossing(NamedTuple):
    step: int
    seconds: float


def float32(value: float) -> float:
    """Event files hold float32, so we compare in it: 19 of 20 meets a goal of 0.95."""
    return float(struct.unpack("f", struct.pack("f", value))[0])


class Goal:
    """Reached at the first of `hold` summaries in a row that are at or above the target.

    A summary that lacks the tag (no episode ended) neither extends nor breaks the row. Under a curriculum, a summary
    counts only if it lies wholly in the goal's lesson or later: an easier lesson's rewards must not be in its mean.
    """

    def __init__(self, goal: Mapping[str, Any]) -> None:
        self.tag: str = goal["tag"]
        self._target, self._hold = float32(goal["reward"]), goal["hold"]
        self._lessons = {LESSON_TAG.format(name): number for name, number in goal["lessons"].items()}
        self._in_lesson = not any(self._lessons.values())
        self._row: list[Crossing] = []

    @property
    def crossing(self) -> Crossing | None:
        return self._row[0] if len(self._row) >= self._hold else None

    def observe(self, step: int, seconds: float, values: Mapping[str, float]) -> None:
        counts = self._in_lesson
        self._in_lesson = all(values.get(tag, 0) >= number for tag, number in self._lessons.items())
        if self.crossing or not counts or self.tag not in values:
            return
        if float32(values[self.tag]) >= self._target:
            self._row.append(Crossing(step, seconds))
        else:
            self._row.clear()
