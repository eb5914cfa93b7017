"""Where a configuration's time went, by the trainer's own timers."""

import math
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlagents_bench.collect.schema import SPLIT
from mlagents_bench.wording import listing

GAME, CHOOSING, UPDATING, REST = "environment", "inference", "update", "experience"
DOING = {
    GAME: "waiting for the game",
    CHOOSING: "choosing actions",
    UPDATING: "updating the model",
    REST: "preparing experience for updates",
}
ROUNDING = 1.01
WORTH_NAMING = 0.05


class TimeUse(NamedTuple):
    shares: dict[str, float]  # they add up to 1
    beside: float  # the share of the time for which a thread of its own was updating the model

    @property
    def largest(self) -> str:
        return max(self.shares, key=lambda part: self.shares[part])

    def most_gain(self, *parts: str) -> float:
        """In steps per second, if those parts took no time at all."""
        left = max(1 - sum(self.shares[part] for part in parts), self.beside)
        return 1 / left if left > 1e-6 else math.inf

    def __str__(self) -> str:
        first, *others = sorted(self.shares, key=lambda part: -self.shares[part])
        said = [f"{self.shares[first]:.0%} of its time {DOING[first]}"]
        said += [f"{self.shares[part]:.0%} {DOING[part]}" for part in others if self.shares[part] >= WORTH_NAMING]
        return listing(said) + f". A thread beside that was updating for {self.beside:.0%} of the time" * bool(
            self.beside
        )


def _of_run(run: dict[str, Any]) -> TimeUse | None:
    game, choosing, updating, loop = (math.nan if run[name] is None else run[name] for name in (*SPLIT, "loop_seconds"))
    if not (timed := game + choosing + updating) > 0:
        return None
    if timed > ROUNDING * loop > 0:
        whole = max(loop, game + choosing)
        return TimeUse({GAME: 1 - choosing / whole, CHOOSING: choosing / whole, UPDATING: 0, REST: 0}, updating / whole)
    whole = loop if loop > timed else timed  # tables of earlier releases have no loop_seconds
    return TimeUse(dict(zip(DOING, (s / whole for s in (game, choosing, updating, whole - timed)), strict=True)), 0)


def of(runs: Iterable[dict[str, Any]]) -> TimeUse | None:
    """The mean over those that have timers."""
    if not (uses := list(filter(None, map(_of_run, runs)))):
        return None
    shares = {part: statistics.fmean(use.shares[part] for use in uses) for part in DOING}
    return TimeUse(shares, statistics.fmean(use.beside for use in uses))
