"""The geometric mean of several studies' speed-ups, with an interval that is stratified by study.

The studies are fixed, and only the seeds within each are random. So the interval says what other seeds would give on
these tasks, and nothing of other tasks.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mlagents_bench.analysis import log_ratios, stats
from mlagents_bench.analysis.log_ratios import Array, Variance
from mlagents_bench.analysis.stats import Estimate, Sample

# A study's speed-up is a median, whose standard error is up to so many times that of a mean of normal values.
MEDIAN_ERROR = math.sqrt(math.pi / 2)
ROUNDING = 1e-9
# How a figure from capped runs relates to the figure that the same runs would have given with no budget.
Bound = Literal["exact", "lower", "upper", "neither"]


class StudyRatio(NamedTuple):
    """The logarithm of one study's speed-up: the median over its pairs of runs."""

    capped: float
    least: float  # whatever the runs that missed would have needed, the uncapped figure lies between these two
    most: float
    variances: list[Variance]
    is_open_below: bool = False  # whether so many runs missed that no lower confidence bound holds
    is_open_above: bool = False


class GeometricMean(NamedTuple):
    """A speed-up over one or more studies."""

    capped: Estimate  # with each miss capped at what it had spent
    bound: Bound
    low: float  # the 95% confidence bounds of the uncapped speed-up: 0 or infinite where misses leave them open
    high: float


def of_all_pairs(baseline: Sample, challenger: Sample) -> StudyRatio:
    """Returns how many times as much the baseline's runs spent as the challenger's. All must have spent something."""
    capped = log_ratios.all_pairs(baseline, challenger)
    with np.errstate(divide="ignore"):
        least = np.log(np.divide.outer(baseline.spent, challenger.to_goal))
        most = np.log(np.divide.outer(baseline.to_goal, challenger.spent))
    # A side is open if the pairs that misses leave unbounded reach into the study's own rank interval.
    rank = max(1, stats.ratio_rank(*capped.shape))
    return StudyRatio(
        capped=float(np.median(capped)),
        least=float(np.median(least)),
        most=float(np.median(most)),
        variances=log_ratios.variances(capped),
        is_open_below=bool(np.isinf(least).sum() >= rank),
        is_open_above=bool(np.isinf(most).sum() >= rank),
    )


def of_blocks(ratios: Array) -> StudyRatio:
    """Returns the speed-up of paired runs, from one ratio for each seed."""
    middle = float(np.median(np.log(ratios)))
    return StudyRatio(middle, middle, middle, log_ratios.variances(np.log(ratios)))


def geometric_mean(studies: Sequence[StudyRatio]) -> GeometricMean:
    """Averages studies with equal weights. There is no interval if any of them has a side with a single run."""
    capped = sum(study.capped for study in studies) / len(studies)
    least = sum(study.least for study in studies) / len(studies)
    most = sum(study.most for study in studies) / len(studies)
    margin = MEDIAN_ERROR * log_ratios.margin([part for study in studies for part in study.variances]) / len(studies)
    low = log_ratios.as_ratio(least, margin).low
    high = log_ratios.as_ratio(most, margin).high
    if not math.isnan(margin):
        low = 0.0 if any(study.is_open_below for study in studies) else low
        high = math.inf if any(study.is_open_above for study in studies) else high
    return GeometricMean(log_ratios.as_ratio(capped, margin), _bound(capped, least, most), low, high)


def _bound(capped: float, least: float, most: float) -> Bound:
    is_lower = capped <= least + ROUNDING
    is_upper = capped >= most - ROUNDING
    if is_lower:
        return "exact" if is_upper else "lower"
    return "upper" if is_upper else "neither"
