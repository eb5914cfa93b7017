"""Decides which configuration of a study is the fastest, and how sure that is."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.stats import Estimate
from mlagents_bench.analysis.summary import MEDIAN_COLUMN, Metric, Summary

VerdictCode = Literal[
    "not-trained",  # the study has no run yet
    "nothing-measured",  # no run has finished with a value to rank
    "not-comparable",  # every run is flagged `not_ranked`
    "goal-missed",  # no configuration reached the goal in more than half of its runs
    "only-one",  # there is nothing to compare the leader with
    "fastest",  # the leader clearly beats every other configuration
    "unconfirmed",  # the leader is ahead, but there are too few runs for an interval
    "tied",  # the leader does not clearly beat those in `tied`
]


@dataclass(frozen=True)
class StudyVerdict:
    """The answer to "which configuration is the fastest?" on one metric."""

    code: VerdictCode
    metric: Metric
    leader: str = ""
    median: float = math.nan  # the leader's seconds, or its steps per second
    rival: str = ""  # the baseline, or the runner-up if the baseline leads
    speedup: Estimate = field(default_factory=Estimate)  # of the leader over the rival
    crosses_batches: bool = False  # whether those two were trained by different commands
    tied: list[str] = field(default_factory=list)  # the others that the leader does not clearly beat
    tie: Literal["too-few-seeds", "same", "no-clear-difference"] | None = None  # why it does not
    missed: list[str] = field(default_factory=list)  # the configurations that missed the common reward


def decide(summary: Summary, metric: Metric) -> StudyVerdict:
    """Returns the verdict on a study by one metric."""
    order = summary.ranked
    if not order:
        if summary.not_ranked:
            return StudyVerdict("not-comparable", metric)
        return StudyVerdict("nothing-measured" if len(summary.runs) else "not-trained", metric)
    missed = []
    if metric == "common-reward":  # that level comes from the runs themselves, so a lead over a miss says little
        missed = [name for name in summary.ranked_by_reward if math.isinf(summary.rows[name][MEDIAN_COLUMN[metric]])]
        order = [name for name in summary.ranked_by_reward if name not in missed]

    leader, *others = order
    median = summary.rows[leader][MEDIAN_COLUMN[metric]]
    if metric == "goal" and math.isinf(median):
        return StudyVerdict("goal-missed", metric)
    verdict = StudyVerdict("only-one", metric, leader, median, missed=missed)
    if not others:
        return verdict

    speedups = {other: summary.speedup(leader, other, metric) for other in others}
    rival = summary.manifest.baseline if summary.manifest.baseline in others else others[0]
    arm = summary.arms[leader]
    crosses_batches = bool(arm.by_seed) and arms.crosses_batches(arm, summary.arms[rival])
    tied = stats.not_clearly_behind(order, lambda _, other: speedups[other])[1:]
    verdict = replace(verdict, rival=rival, speedup=speedups[rival], crosses_batches=crosses_batches, tied=tied)
    if not tied:
        return replace(verdict, code="fastest")
    if math.isnan(verdict.speedup.low) and verdict.speedup.value > 1 and summary.recommended:
        return replace(verdict, code="unconfirmed", tie="too-few-seeds")
    if any(math.isnan(speedups[other].low) for other in tied):
        return replace(verdict, code="tied", tie="too-few-seeds")
    are_same = all(speedups[other].same for other in tied)
    return replace(verdict, code="tied", tie="same" if are_same else "no-clear-difference")
