"""Tells by their content whether a console log and some event files are of one and the same run."""

from collections import defaultdict

import numpy as np

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.importing.layouts import Run
from mlagents_bench.store.series import Series

ROUNDING = 0.00051  # a log has three decimals
JITTER_SECONDS = 0.25  # a summary goes to both within this time
LOOKUPS = 3


class Written:
    """The rewards in the event files, under their steps, so that a log is set against few of them."""

    def __init__(self, runs: list[Run]) -> None:
        self._at: dict[int, list[tuple[Run, str, Series]]] = defaultdict(list)
        for run in runs:
            for behavior, record in run.records.items():
                for part in record.parts if record.source == "events" else ():
                    rewards = part.scalars.of(REWARD_TAG)
                    for step in rewards.step.tolist():
                        self._at[step].append((run, behavior, rewards))

    def run_of(self, log: Run) -> Run | None:
        """By its last part: earlier ones may be of attempts that --force has since removed."""
        for name, record in log.records.items():
            parts = [rewards for part in record.parts if (rewards := part.scalars.of(REWARD_TAG)).tag]
            for logged in parts[-1:]:
                for step in logged.step[:LOOKUPS].tolist():
                    for run, behavior, rewards in self._at.get(step, ()):
                        if name.endswith(behavior) and _same(logged, rewards):
                            return run
        return None


def _same(logged: Series, written: Series) -> bool:
    """One seed can give the same rewards twice, but not at the same pace."""
    steps, ours, theirs = np.intersect1d(logged.step, written.step, return_indices=True)
    if len(steps) < min(len(logged.step), len(written.step)) - 1:
        return False
    lag = logged.seconds[ours] - written.seconds[theirs]
    off_pace = np.abs(lag - np.median(lag)) > JITTER_SECONDS
    alike = np.isclose(logged.value[ours], written.value[theirs], rtol=1e-6, atol=ROUNDING, equal_nan=True)
    return bool(alike.all() and off_pace.mean() <= 0.1)
