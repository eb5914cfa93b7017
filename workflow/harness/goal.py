"""What ends a run: its goal and its budget. The trainer's process needs this, and may be a user's Python 3.8."""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

REWARD_TAG, LESSON_TAG = "Environment/Cumulative Reward", "Environment/Lesson"
NO_EPISODE = (
    "no episode ended in {:,} steps; likely the environment never ends one, so that there is no reward to compare; "
    "set environment.max_episode_steps, or in Unity the agent's Max Step"
)
STUCK = (
    "no episode ended in {:,} steps, though others did; likely an agent was stuck, which counts in the run's steps "
    "and seconds; to cut such episodes, set environment.max_episode_steps (Gymnasium), or in Unity the agent's Max Step"
)


@dataclass
class Goal:
    reward: float
    behavior: str | None = None
    hold: int = 1
    tag: str = REWARD_TAG
    lessons: dict[str, int] = field(default_factory=dict)  # the lesson that each curriculum must be in


@dataclass
class Budget:
    steps: int | None = None
    episodes: int | None = None
    seconds: float | None = None


class Crossing(NamedTuple):
    step: int
    seconds: float


def _float32(value: float) -> float:
    """Event files hold float32, so we compare in it: 19 of 20 meets a goal of 0.95."""
    return array("f", [value])[0]


class GoalRule:
    """A goal is reached at the first of `hold` summaries in a row that are at or above the target.

    A summary that lacks the tag (no episode ended) neither extends nor breaks the row. Under a curriculum, a summary
    counts only if it lies wholly in the goal's lesson or later: an easier lesson's rewards must not be in its mean.
    """

    def __init__(self, goal: Goal) -> None:
        self.tag, self._target, self._hold = goal.tag, _float32(goal.reward), goal.hold
        self._lessons = {f"{LESSON_TAG} Number/{name}": number for name, number in goal.lessons.items()}
        self._in_lesson = not any(self._lessons.values())
        self._row: list[Crossing] = []

    @property
    def crossing(self) -> Crossing | None:
        return self._row[0] if len(self._row) >= self._hold else None

    @property
    def in_a_row(self) -> bool:
        return bool(self._row)

    def is_met_by(self, value: float) -> bool:
        return _float32(value) >= self._target

    def observe(self, step: int, seconds: float, values: Mapping[str, float]) -> None:
        counts = self._in_lesson
        self._in_lesson = all(values.get(tag, 0) >= number for tag, number in self._lessons.items())
        if counts and self.tag in values and not self.crossing:
            self._row = [*self._row, Crossing(step, seconds)] if self.is_met_by(values[self.tag]) else []
