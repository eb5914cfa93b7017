"""The level that a curve came to, and when it first came near that."""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlagents_bench.collect import crossing
from mlagents_bench.store.series import Series

LEAST_SUMMARIES = 4
NEAR = 0.05  # of the way from the first summary to the level
HELD = 5  # summaries, at least, whose median must stay near: one lucky summary is no plateau
CLEAR = 2  # that way must be so many times the scatter of the last summaries


class Plateau(NamedTuple):
    goal: float  # a round number, a little under the level
    step: int
    seconds: float


def scatter(values: npt.NDArray[np.float64]) -> float:
    """Of single summaries about their trend."""
    return float(np.std(np.diff(values))) / math.sqrt(2)


def find(curve: Series) -> Plateau | None:
    """The level is the median of the last quarter. None if that is not clearly above the start."""
    values = (curve := crossing.real(curve)).value
    if len(values) < LEAST_SUMMARIES:
        return None
    last = values[-max(2, len(values) // 4) :]
    level = float(np.median(last))
    if not (way := level - float(values[0])) > CLEAR * scatter(last) or math.isclose(level, values[0], rel_tol=1e-4):
        return None
    digits = -math.floor(math.log10(way / 20))
    goal = round(math.floor((level - NEAR * way) * 10**digits) / 10**digits, digits)
    stays = (
        pd.Series(values[::-1]).rolling(max(HELD, len(values) // 20), 1).median().to_numpy()[::-1] >= goal - NEAR * way
    )
    met = crossing.crossing(curve.where(stays), goal)
    return Plateau(goal, *met) if met else None
