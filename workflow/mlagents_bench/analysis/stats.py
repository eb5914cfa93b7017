"""Estimates with 95% intervals that assume no distribution and keep the misses. docs/method.md gives the reasons."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
from scipy import special

TAIL = 0.025  # the probability that a 95% interval leaves out at each end
SAME = 0.10  # two things count as the same if the interval of their ratio lies this close to 1
FIRST_LOOK = 6  # `seeds: auto` first looks at the results after so many seeds
EXACT_PAIRS = 2500  # above this, the rank sum is as good as normal
Numbers = Sequence[float] | npt.NDArray[np.float64]
Key = TypeVar("Key", bound=Hashable)


class Estimate(NamedTuple):
    """A point estimate with its 95% interval."""

    value: float = math.nan
    low: float = math.nan  # NaN where there are too few runs for an interval
    high: float = math.nan

    @property
    def verdict(self) -> str:
        """`faster`, `slower` or `unclear`, for a ratio. An interval that touches 1 is `unclear`."""
        if self.low > 1:
            return "faster"
        return "slower" if self.high < 1 else "unclear"

    @property
    def code(self) -> str:
        """The verdict on a ratio, with `unclear` split into `too-few-seeds` and `no-clear-difference`."""
        if self.verdict != "unclear":
            return self.verdict
        return "too-few-seeds" if math.isnan(self.low) else "no-clear-difference"

    @property
    def same(self) -> bool:
        """Whether a ratio's whole interval lies within SAME of 1."""
        return bool(self.low >= 1 - SAME and self.high <= 1 + SAME)

    @property
    def is_open(self) -> bool:
        """Whether a ratio's interval is unbounded at either end."""
        return bool(self.low == 0 or self.high == math.inf)


class Sample(NamedTuple):
    """The seconds or steps of some runs, right-censored: a run that missed the goal has what it spent until stopped."""

    spent: npt.NDArray[np.float64]
    reached: npt.NDArray[np.bool_]

    @property
    def to_goal(self) -> npt.NDArray[np.float64]:
        """What each run needed to reach the goal, which is infinite for a miss."""
        return np.where(self.reached, self.spent, np.inf)


def tail_at_look(seeds: int) -> float:
    """Returns the tail probability of an interval at `seeds`, for a rule that looks after every block and may stop.

    This is alpha spending (Lan and DeMets, 1983). By n seeds it has spent TAIL * (1 - 5/n) over all looks, so the
    number of looks need not be fixed beforehand.
    """
    return _look(seeds)[0] if seeds >= FIRST_LOOK else 0.0


@cache
def _look(seeds: int) -> tuple[float, npt.NDArray[np.float64]]:
    """Returns the tail probability, and the distribution of the random walks that have not yet crossed a boundary.

    It is the recursive numerical integration of Armitage, McPherson and Rowe (1969).
    """
    grid = np.linspace(-80, 80, 8001)
    step = np.exp(-(np.linspace(-6, 6, 601) ** 2) / 2)
    if seeds == FIRST_LOOK:
        walks = np.exp(-(grid**2) / (2 * seeds)) / np.exp(-(grid**2) / (2 * seeds)).sum()
    else:
        walks = np.convolve(_look(seeds - 1)[1], step / step.sum(), "same")
    may_cross = TAIL * (FIRST_LOOK - 1) / (seeds * (seeds - 1))
    crossed = np.cumsum(walks[::-1])[::-1] <= may_cross
    return float(special.ndtr(-grid[crossed][0] / math.sqrt(seeds))), np.where(crossed, 0, walks)


@cache
def median_rank(count: int, tail: float = TAIL) -> int:
    """Returns k such that the kth least and kth greatest of `count` values bound their median (the sign test).

    It returns 0 if there are too few values for an interval.
    """
    return int(np.sum(special.bdtr(np.arange(count), count, 0.5) <= tail))


@cache
def ratio_rank(first: int, second: int, tail: float = TAIL) -> int:
    """Like `median_rank`, among the ratios of all pairs from samples of these sizes (the rank-sum test)."""
    pairs = first * second
    if pairs > EXACT_PAIRS:
        return int(max(0, pairs / 2 + special.ndtri(tail) * math.sqrt(pairs * (first + second + 1) / 12) + 0.5))
    # The number of orderings with each rank sum: the coefficients of a Gaussian binomial, built a factor at a time.
    ways = [1] + [0] * pairs
    for i in range(1, first + 1):
        for total in range(pairs, second + i - 1, -1):
            ways[total] -= ways[total - second - i]
        for total in range(i, pairs + 1):
            ways[total] += ways[total - i]
    return int(np.sum(np.cumsum(np.array(ways, float)) <= tail * math.comb(first + second, first)))


def median(values: Numbers, tail: float = TAIL) -> Estimate:
    """Estimates the median, with an interval from order statistics. Pass a miss as infinity."""
    ordered = np.sort(values)
    if not len(ordered):
        return Estimate()
    middle = float(np.median(ordered))
    rank = median_rank(len(ordered), tail)
    return Estimate(middle, float(ordered[rank - 1]), float(ordered[-rank])) if rank else Estimate(middle)


def _middle_ratio(ratios: npt.NDArray[np.float64]) -> float:
    """Returns the median on a log scale, so that swapping the two sides gives the reciprocal."""
    ordered = np.sort(ratios).tolist()
    return math.sqrt(ordered[(len(ordered) - 1) // 2] * ordered[len(ordered) // 2]) if ordered else math.nan


def ratio_in_blocks(numerators: Numbers, denominators: Numbers, tail: float = TAIL) -> Estimate:
    """Estimates the median ratio of paired values, such as those of two runs with the same seed."""
    ratios = np.divide(numerators, denominators)
    return median(ratios, tail)._replace(value=_middle_ratio(ratios))


def ratio_of_all_pairs(numerator: Sample, denominator: Sample, tail: float = TAIL) -> Estimate:
    """Estimates the median ratio over all pairs of one run from each side, by inverting the rank-sum test."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.divide.outer(numerator.to_goal, denominator.to_goal).ravel()
        value = _middle_ratio(ratios[~np.isnan(ratios)])
        rank = ratio_rank(len(numerator.spent), len(denominator.spent), tail)
        if not rank:
            return Estimate(value)
        low = _lower_bound(numerator, denominator, rank)
        inverse_high = _lower_bound(denominator, numerator, rank)
        return Estimate(value, low, float(np.divide(1, inverse_high)))


def _lower_bound(numerator: Sample, denominator: Sample, rank: int) -> float:
    """Returns the lower bound of the ratio, taking each miss as unfavourably as the data allow.

    A miss counts with its stopping time in the numerator, and as infinite in the denominator. Two misses say nothing
    of each other, so half of such pairs go to each tail.
    """
    ratios = np.divide.outer(numerator.spent, denominator.to_goal).ravel()
    both_missed = np.flatnonzero(np.logical_and.outer(~numerator.reached, ~denominator.reached))
    ratios[both_missed[: len(both_missed) // 2]] = np.inf
    return float(np.partition(np.nan_to_num(ratios, nan=0, posinf=np.inf), rank - 1)[rank - 1])


def difference_of_all_pairs(first: Numbers, second: Numbers) -> Estimate:
    """Estimates the median difference over all pairs of one run from each side (Hodges and Lehmann)."""
    differences = np.sort(np.subtract.outer(first, second), axis=None)
    middle = median(differences).value
    rank = ratio_rank(len(first), len(second))
    return Estimate(middle, float(differences[rank - 1]), float(differences[-rank])) if rank else Estimate(middle)


def not_clearly_behind(ranked: Sequence[Key], speedup: Callable[[Key, Key], Estimate]) -> list[Key]:
    """Returns the first of `ranked`, and each other that it does not clearly beat."""
    return [*ranked[:1], *(other for other in ranked[1:] if speedup(ranked[0], other).verdict != "faster")]
