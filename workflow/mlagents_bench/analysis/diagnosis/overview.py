"""Sums up the diagnoses of many runs: a typical run for each configuration, and what a whole folder has in common."""

import statistics
from collections import defaultdict
from typing import NamedTuple

from mlagents_bench.analysis.diagnosis.findings import Advice, Change, RunDiagnosis, TimeUse, codes

SHARES = ("game_share", "choosing_share", "update_share", "experience_share")
# A run with several behaviors counts under the first of these that any of them has.
OUTCOMES = (
    "learnt",
    "not-learning",
    "collapsed",
    "no-episode",
    "no-further-gain",
    "no-rise-to-goal",
    "no-update",
    "too-short",
    "inference",
)


class RunAdvice(NamedTuple):
    """One piece of advice, with the run that it is for."""

    run: RunDiagnosis
    advice: Advice

    @property
    def saved_seconds(self) -> float:
        """The time that the change is expected to have saved in that run."""
        return float(self.run.row.get("seconds", 0) * (1 - 1 / (self.advice.gain_expected or 1)))


def by_configuration(diagnoses: list[RunDiagnosis]) -> dict[str, list[RunDiagnosis]]:
    """Groups the diagnoses that found anything."""
    grouped = defaultdict(list)
    for one in diagnoses:
        if one.learning or one.timing:
            grouped[one.configuration].append(one)
    return dict(grouped)


def median_run(runs: list[RunDiagnosis]) -> RunDiagnosis:
    """Returns the run with the median final reward. If some runs have timers, it is one of those."""
    candidates = [one for one in runs if one.time_use] or runs
    rewarded = [one for one in candidates if "final_reward" in one.row] or candidates
    return sorted(rewarded, key=lambda one: one.row.get("final_reward", 0))[(len(rewarded) - 1) // 2]


def outcome(run: RunDiagnosis) -> str | None:
    """Returns the code of OUTCOMES that a run counts under, if any."""
    return next((code for code in OUTCOMES if code in codes(run.learning)), None)


def pooled_time_use(runs: list[RunDiagnosis]) -> TimeUse | None:
    """Returns the shares of the total training time of the runs that have timers."""
    uses = [run.time_use for run in runs if run.time_use]
    if not uses:
        return None
    seconds = [use.seconds for use in uses]
    shares = {name: statistics.fmean([getattr(use, name) for use in uses], seconds) for name in SHARES}
    return TimeUse(**shares, seconds=sum(seconds))


def shared_advice(runs: list[RunDiagnosis]) -> list[list[RunAdvice]]:
    """Groups the advice by its change, sorted by the time that the change would have saved in all runs together.

    Advice on learning comes first if no run has learnt. Otherwise the runs that did not learn were probably trials,
    and that advice is left out.
    """
    groups = defaultdict(list)
    for run in runs:
        for advice in run.advice:
            groups[advice.code].append(RunAdvice(run, advice))
    on_learning = [groups.pop(code) for code in (Change.FIX_LEARNING, Change.TRAIN_LONGER) if code in groups]
    on_speed = sorted(groups.values(), key=lambda group: -sum(one.saved_seconds for one in group))
    if any(codes(run.learning) & {"learnt", "no-further-gain"} for run in runs):
        return on_speed
    return on_learning[:1] + on_speed


def best_example(group: list[RunAdvice]) -> RunAdvice:
    """Picks the run to show for a change. A run that learnt is the likeliest to be one that its owner will repeat."""
    return max(group, key=lambda one: (outcome(one.run) == "learnt", one.saved_seconds))
