"""The level that a curve came to, and when it first came near that."""

import math
from typing import NamedTuple

import numpy as np

from mlagents_bench.collect import crossing
from mlagents_bench.store.series import Series

LEAST_SUMMARIES = 4
NEAR = 0.05  # of the way from the first summary to the level
CLEAR = 2  # that way must be so many times the scatter of the last summaries


class Plateau(NamedTuple):
    goal: float  # a round number, a little under the level
    step: int
    seconds: float


def find(curve: Series) -> Plateau | None:
    """The level is the median of the last quarter. None if that is not clearly above the start."""
    values = (curve := crossing.real(curve)).value
    if len(values) < LEAST_SUMMARIES:
        return None
    last = values[-max(2, len(values) // 4) :]
    level, scatter = float(np.median(last)), float(np.std(np.diff(last))) / math.sqrt(2)
    if not (way := level - float(values[0])) > CLEAR * scatter or math.isclose(level, values[0], rel_tol=1e-4):
        return None
    digits = -math.floor(math.log10(way / 20))
    goal = round(math.floor((level - NEAR * way) * 10**digits) / 10**digits, digits)
    met = crossing.crossing(curve, goal)
    return Plateau(goal, *met) if met else None
