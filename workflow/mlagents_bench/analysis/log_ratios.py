"""Intervals from Student's t on the logarithms of ratios, for the mean over studies and for the CI gate.

The rank intervals of `stats` assume no distribution, but they cannot be added up over studies, and they need four
seeds. docs/method.md gives the coverage of these in simulation.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import special

from mlagents_bench.analysis.stats import TAIL, Estimate, Sample

Array = npt.NDArray[np.float64]


class Variance(NamedTuple):
    """What one set of runs adds to the variance of a mean. It is NaN for a single run."""

    value: float
    degrees_of_freedom: int


def all_pairs(numerator: Sample, denominator: Sample) -> Array:
    """Returns the capped log ratio of each pair of runs, with a row for each run of the numerator.

    Where a run missed the goal, both runs of the pair are capped at what it had spent. So a miss never beats another
    run, however early it was stopped, and two misses tie.
    """
    stops = [np.where(side.reached, np.inf, side.spent) for side in (numerator, denominator)]
    cap = np.minimum.outer(*stops)
    ratios: Array = np.minimum(numerator.spent[:, None], cap) / np.minimum(denominator.spent, cap)
    return np.log(ratios)


def variances(log_ratios: Array, least_spread: float = 0.0) -> list[Variance]:
    """Returns the parts of the variance of the mean of some log ratios. Each run counts once, however many its pairs.

    `log_ratios` is the table of `all_pairs`, which gives a part for each side, or else one ratio for each seed.
    `least_spread` is a floor on the standard deviation between runs.
    """
    sides = [log_ratios] if log_ratios.ndim == 1 else [log_ratios.mean(axis=1), log_ratios.mean(axis=0)]
    parts = []
    for runs in sides:
        spread = max(float(runs.std(ddof=1)), least_spread) if len(runs) > 1 else math.nan
        parts.append(Variance(spread**2 / len(runs), len(runs) - 1))
    return parts


def margin(parts: Sequence[Variance], tail: float = TAIL) -> float:
    """Returns the half-width of the interval of a sum of independent means (Welch and Satterthwaite)."""
    total = sum(part.value for part in parts)
    if total == 0 or math.isnan(total):
        return total
    degrees_of_freedom = 1 / sum((part.value / total) ** 2 / part.degrees_of_freedom for part in parts)
    return float(special.stdtrit(degrees_of_freedom, 1 - tail)) * math.sqrt(total)


def as_ratio(log_ratio: float, half_width: float) -> Estimate:
    """Turns a log ratio and the half-width of its interval into a ratio with its interval."""
    with np.errstate(over="ignore"):  # two runs a side can give a very wide interval
        return Estimate(*np.exp([log_ratio, log_ratio - half_width, log_ratio + half_width]).tolist())
