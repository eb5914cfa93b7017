"""Estimates with 95% intervals that assume no distribution and keep the misses. docs/method.md gives the reasons."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
from scipy import special

TAIL = 0.025
SAME = 0.10  # a ratio whose interval lies this close to 1 is the same
FIRST_LOOK = 6  # seeds
EXACT_PAIRS = 2500  # above this, the rank sum is as good as normal
Numbers = Sequence[float] | npt.NDArray[np.float64]
Key = TypeVar("Key", bound=Hashable)


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan  # NaN where there are too few runs for an interval
    high: float = math.nan

    @property
    def verdict(self) -> str:
        """For a ratio. An interval that touches 1 is no clear difference."""
        return "faster" if self.low > 1 else "slower" if self.high < 1 else "unclear"

    @property
    def same(self) -> bool:
        return bool(self.low >= 1 - SAME and self.high <= 1 + SAME)

    @property
    def is_open(self) -> bool:
        return bool(self.low == 0 or self.high == math.inf)


class Sample(NamedTuple):
    """What each run spent: up to the goal if it reached it, else until it was stopped."""

    spent: npt.NDArray[np.float64]
    reached: npt.NDArray[np.bool_]

    @property
    def to_goal(self) -> npt.NDArray[np.float64]:
        return np.where(self.reached, self.spent, np.inf)


def tail_at_look(seeds: int) -> float:
    """What each end of an interval may miss, for a rule that looks after every block and may stop at any.

    By n seeds it has spent TAIL * (1 - 5/n) over all looks (Lan and DeMets, 1983), so it needs no last look.
    """
    return _look(seeds)[0] if seeds >= FIRST_LOOK else 0.0


@cache
def _look(seeds: int) -> tuple[float, npt.NDArray[np.float64]]:
    """The tail, and the chances of the random walks that have not yet crossed (Armitage, McPherson and Rowe, 1969)."""
    grid, step = np.linspace(-80, 80, 8001), np.exp(-(np.linspace(-6, 6, 601) ** 2) / 2)
    if seeds == FIRST_LOOK:
        walks = np.exp(-(grid**2) / (2 * seeds)) / np.exp(-(grid**2) / (2 * seeds)).sum()
    else:
        walks = np.convolve(_look(seeds - 1)[1], step / step.sum(), "same")
    may_cross = TAIL * (FIRST_LOOK - 1) / (seeds * (seeds - 1))
    crossed = np.cumsum(walks[::-1])[::-1] <= may_cross
    return float(special.ndtr(-grid[crossed][0] / math.sqrt(seeds))), np.where(crossed, 0, walks)


@cache
def median_rank(count: int, tail: float = TAIL) -> int:
    """The k for which the kth least and kth greatest of `count` values bound their median (the sign test); or 0."""
    return int(np.sum(special.bdtr(np.arange(count), count, 0.5) <= tail))


@cache
def ratio_rank(first: int, second: int, tail: float = TAIL) -> int:
    """The same among the ratios of all pairs of runs from two samples (the rank-sum test)."""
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
    """A miss is infinite."""
    ordered = np.sort(values)
    if not len(ordered):
        return Estimate()
    middle = float(np.median(ordered))
    rank = median_rank(len(ordered), tail)
    return Estimate(middle, float(ordered[rank - 1]), float(ordered[-rank])) if rank else Estimate(middle)


def _middle_ratio(ratios: npt.NDArray[np.float64]) -> float:
    """The median on a log scale, so that swapping the two sides gives the reciprocal."""
    ordered = np.sort(ratios).tolist()
    return math.sqrt(ordered[(len(ordered) - 1) // 2] * ordered[len(ordered) // 2]) if ordered else math.nan


def ratio_in_blocks(numerators: Numbers, denominators: Numbers, tail: float = TAIL) -> Estimate:
    """The median ratio of two runs of one block."""
    ratios = np.divide(numerators, denominators)
    return median(ratios, tail)._replace(value=_middle_ratio(ratios))


def ratio_of_all_pairs(numerator: Sample, denominator: Sample, tail: float = TAIL) -> Estimate:
    """The median ratio over all pairs of a run from each side."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.divide.outer(numerator.to_goal, denominator.to_goal).ravel()
        value = _middle_ratio(ratios[~np.isnan(ratios)])
        if not (rank := ratio_rank(len(numerator.spent), len(denominator.spent), tail)):
            return Estimate(value)
        low, inverse_high = _lower_bound(numerator, denominator, rank), _lower_bound(denominator, numerator, rank)
        return Estimate(value, low, float(np.divide(1, inverse_high)))


def _lower_bound(numerator: Sample, denominator: Sample, rank: int) -> float:
    """Takes each miss as unfavourably as the data allow: above the line at its stopping time, below it as infinite.

    Two misses say nothing of each other, so half of such pairs go to each tail.
    """
    ratios = np.divide.outer(numerator.spent, denominator.to_goal).ravel()
    both_missed = np.flatnonzero(np.logical_and.outer(~numerator.reached, ~denominator.reached))
    ratios[both_missed[: len(both_missed) // 2]] = np.inf
    return float(np.partition(np.nan_to_num(ratios, nan=0, posinf=np.inf), rank - 1)[rank - 1])


def difference_of_all_pairs(first: Numbers, second: Numbers) -> Estimate:
    """The median difference over all pairs of a run from each side (Hodges and Lehmann)."""
    differences = np.sort(np.subtract.outer(first, second), axis=None)
    middle, rank = median(differences).value, ratio_rank(len(first), len(second))
    return Estimate(middle, float(differences[rank - 1]), float(differences[-rank])) if rank else Estimate(middle)


def not_clearly_behind(ranked: Sequence[Key], speedup: Callable[[Key, Key], Estimate]) -> list[Key]:
    """The leader, and each that it does not clearly beat. The leader is the winner only if it stands alone here."""
    return [*ranked[:1], *(other for other in ranked[1:] if speedup(ranked[0], other).verdict != "faster")]
