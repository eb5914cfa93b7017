"""Tells from their content whether a console log and some event files record the same run."""

from collections import defaultdict

import numpy as np

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.importing.layouts import FoundRun
from mlagents_bench.store.series import NO_SCALARS, Series

ROUNDING = 0.00051  # a log has three decimals
JITTER_SECONDS = 0.25  # the trainer writes a summary to the log and to the event file within this time
MAX_LATE_SHARE = 0.1  # of the summaries may miss that time
LOOKUP_STEPS = 3  # a log is looked up by its first summaries


class RewardIndex:
    """The reward curves of all event files, indexed by step, so that each log is compared with only a few of them."""

    def __init__(self, runs: list[FoundRun]) -> None:
        self._by_step: dict[int, list[tuple[str, Series]]] = defaultdict(list)
        for run in runs:
            for behavior, recording in run.recordings.items():
                for segment in recording.segments if recording.source == "events" else ():
                    rewards = segment.scalars.of(REWARD_TAG)
                    for step in rewards.step.tolist():
                        self._by_step[step].append((behavior, rewards))

    def has_run_of(self, log: FoundRun) -> bool:
        """Tells whether an event file matches the log's last segment. --force may have removed earlier ones."""
        for name, recording in log.recordings.items():
            curves = (segment.scalars.of(REWARD_TAG) for segment in reversed(recording.segments))
            logged = next((curve for curve in curves if curve.tag), NO_SCALARS)
            for step in logged.step[:LOOKUP_STEPS].tolist():
                candidates = self._by_step.get(step, ())
                if any(name.endswith(behavior) and _is_same_run(logged, rewards) for behavior, rewards in candidates):
                    return True
        return False


def _is_same_run(logged: Series, written: Series) -> bool:
    """Compares rewards and times. One seed can give the same rewards twice, but not at the same times."""
    steps, in_log, in_events = np.intersect1d(logged.step, written.step, return_indices=True)
    if len(steps) < min(len(logged.step), len(written.step)) - 1:
        return False
    lag = logged.seconds[in_log] - written.seconds[in_events]  # the two clocks start at different times
    is_late = np.abs(lag - np.median(lag)) > JITTER_SECONDS
    is_equal = np.isclose(logged.value[in_log], written.value[in_events], rtol=1e-6, atol=ROUNDING, equal_nan=True)
    return bool(is_equal.all() and is_late.mean() <= MAX_LATE_SHARE)
