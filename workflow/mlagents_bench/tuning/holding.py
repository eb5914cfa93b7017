"""Whether a saved model holds up in evaluation. A run can touch its goal in one summary, and have learnt little."""

import math
import statistics
from collections.abc import Sequence

SLACK = 0.15  # of the way from the first rewards to the level that is asked


def bar(baseline: Sequence[float], goal: float | None, first_reward: float | None) -> float:
    """The baseline's return, or the goal where that is a lower reward, less some slack."""
    levels = [*([statistics.fmean(baseline)] if baseline else []), *([] if goal is None else [goal])]
    if not levels:
        return -math.inf
    return min(levels) - SLACK * abs(min(levels) - (first_reward or 0))


def holds(returns: Sequence[float], least: float) -> bool:
    """With one standard error's benefit of the doubt."""
    error = statistics.stdev(returns) / math.sqrt(len(returns)) if len(returns) > 1 else 0
    return bool(returns) and statistics.fmean(returns) + error >= least
