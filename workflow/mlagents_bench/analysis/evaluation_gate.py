"""Whether a candidate's saved models play no worse than the baseline's: a non-inferiority test on their returns.

A run can touch its goal in one summary and have learnt little, so its time to the goal is not enough. The gate passes
only if a lower confidence bound on the mean return clears a bar. Noise and scarce data lower that bound, and lead to
"not shown".
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

MARGIN = 0.15  # the share of what training gained that a candidate may lose
TAIL = 0.025  # there are two references to pass against, so together they err at most 5% of the time
LEAST_RUNS = 3
Returns = Sequence[Sequence[float]]  # for each run, the returns of its model's episodes


class GateResult(NamedTuple):
    """The gate's decision, with the candidate's mean return, its lower bound, and the bar that it had to clear."""

    code: Literal["holds", "not-shown", "below-bar"]
    mean: float = math.nan
    lower_bound: float = math.nan
    bar: float = math.nan


@dataclass(frozen=True)
class Gate:
    """The test for one game. `goal` is the study's, if it is a reward. `first_reward` is where training starts."""

    goal: float | None
    first_reward: float

    def bar(self, reference: float) -> float:
        """Returns the lowest mean return that counts as no worse than `reference`."""
        return reference - MARGIN * abs(reference - self.first_reward)

    def judge(self, candidate: Returns, baseline: Returns) -> GateResult:
        """Tests the candidate against the goal and against the baseline's models. Passing either is enough."""
        if len(candidate) < LEAST_RUNS:
            return GateResult("not-shown")
        means = _means(candidate)
        mean = statistics.fmean(means)
        worst = min(self.first_reward, *(min(run) for run in (*candidate, *baseline)))
        error = max(_margin_over_seeds(means, _means(baseline)), mean - _bound_over_episodes(candidate, worst))
        bounds_and_bars = []
        if self.goal is not None:
            bounds_and_bars.append((mean - error, self.bar(self.goal)))
        if len(baseline) >= LEAST_RUNS:
            # The baseline's mean is uncertain too. The two errors add in quadrature (Zou and Donner's MOVER).
            reference = statistics.fmean(_means(baseline))
            error_of_bar = self.bar(reference + _margin_of_error(_means(baseline))) - self.bar(reference)
            bounds_and_bars.append((mean - math.hypot(error, error_of_bar), self.bar(reference)))
        if not bounds_and_bars:
            return GateResult("not-shown", mean)
        for lower_bound, bar in bounds_and_bars:
            if lower_bound > bar:  # equal only where nothing was gained and nothing varies, which shows nothing
                return GateResult("holds", mean, lower_bound, bar)
        lower_bound, bar = min(bounds_and_bars, key=lambda pair: pair[1])
        return GateResult("below-bar" if mean < bar else "not-shown", mean, lower_bound, bar)

    def screening_bar(self, baseline: Returns) -> float:
        """Returns the mean return below which the search drops a candidate. Only `judge` can pass one."""
        references = [] if self.goal is None else [self.goal]
        if baseline:
            references.append(statistics.fmean(_means(baseline)))
        return min(map(self.bar, references), default=-math.inf)


def _means(runs: Returns) -> list[float]:
    return [float(np.mean(run)) for run in runs]


def _margin_of_error(values: Sequence[float]) -> float:
    """Returns the one-sided margin of error of the values' mean, by Student's t."""
    standard_error = np.std(values, ddof=1) / math.sqrt(len(values))
    return float(special.stdtrit(len(values) - 1, 1 - TAIL) * standard_error)


def _margin_over_seeds(means: Sequence[float], baseline_means: Sequence[float]) -> float:
    """Returns the margin of error over seeds, with at least the pooled spread of both sides.

    A few lucky seeds would otherwise look both good and steady.
    """
    margin = _margin_of_error(means)
    if len(baseline_means) < LEAST_RUNS:
        return margin
    residuals = np.concatenate([np.subtract(side, np.mean(side)) for side in (means, baseline_means)])
    standard_error = np.std(residuals, ddof=2) / math.sqrt(len(means))
    return max(margin, float(special.stdtrit(len(residuals) - 2, 1 - TAIL) * standard_error))


def _bound_over_episodes(runs: Returns, worst: float) -> float:
    """Returns a lower bound on the mean return, as if one more episode had returned `worst`.

    A few successes in a row have no variance, and Student's bound alone would take them for certainty. The added
    episode stands for the failures that were too rare to be seen. For 0/1 returns it gives about the rule of three.
    """
    episodes = [worst, *(value for run in runs for value in run)]
    return float(np.mean(episodes)) - _margin_of_error(episodes)
