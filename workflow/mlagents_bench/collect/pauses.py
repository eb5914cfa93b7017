"""Finds where a run stood still between two summaries: the Editor was paused, or the machine slept."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mlagents_bench.store.series import Series

# A gap between two summaries is a pause if it exceeds both of these limits.
LEAST_SECONDS = 30  # more than the usual gap
TIMES_LONGER = 4  # than the longest ordinary gap
# At most so many gaps, and at most a quarter of them, can be pauses. If long gaps are commoner, they are ordinary.
MAX_PAUSES = 10


class Pause(NamedTuple):
    """A gap between two summaries that was much longer than usual."""

    step: int  # of the summary that came after it
    seconds: float  # how much longer than usual that summary took
    gap: tuple[float, float]  # the times of the summaries before and after it


class Summaries(NamedTuple):
    """Parallel arrays with one entry for each of a behavior's summaries, in order of steps."""

    step: npt.NDArray[np.int64]
    seconds: npt.NDArray[np.float64]
    follows_update: npt.NDArray[np.bool_]


def summaries(scalars: Series) -> Summaries:
    """Returns each summary's step and time, and whether it follows an update. Only such summaries have losses."""
    steps, first = np.unique(scalars.step, return_index=True)
    losses = {tag for tag in set(scalars.tag) if tag.startswith("Losses/")}
    is_loss = np.fromiter((tag in losses for tag in scalars.tag), bool, len(scalars.tag))
    return Summaries(steps, scalars.seconds[first], np.isin(steps, scalars.step[is_loss]))


def find(scalars: Series, start: float | None = None) -> list[Pause]:
    """Returns the pauses in one behavior's scalars. Given the `start` time, it also finds one before the first summary.

    An update can take longer than many summaries, so gaps with an update are compared only with each other.
    """
    steps, times, follows_update = summaries(scalars)
    if start is None:
        steps, follows_update = steps[1:], follows_update[1:]
    else:
        times = np.concatenate([[start], times])
    gaps, found = np.diff(times), []
    for is_of_kind in (follows_update, ~follows_update):
        sorted_gaps = np.sort(gaps[is_of_kind])
        if len(sorted_gaps) < 3 or not sorted_gaps[-1] > LEAST_SECONDS:
            continue
        usual = float(np.median(sorted_gaps))
        longest_ordinary = sorted_gaps[-1 - int(np.clip(len(sorted_gaps) // 4, 1, MAX_PAUSES))]
        threshold = max(TIMES_LONGER * longest_ordinary, usual + LEAST_SECONDS)
        for index in np.flatnonzero(is_of_kind & (gaps > threshold)):
            # Steps are counted when a trajectory ends, so long trajectories give a long gap and then a short one.
            is_burst = index + 1 < len(gaps) and gaps[index + 1] < np.median(gaps) / 4
            if not is_burst:
                gap = float(times[index]), float(times[index + 1])
                found.append(Pause(int(steps[index]), float(gaps[index]) - usual, gap))
    return [] if _is_periodic(found) else sorted(found)


def _is_periodic(pauses: list[Pause]) -> bool:
    """Tells whether the long gaps recur after about the same number of steps. They are then the trainer's own work."""
    spacings = np.diff(sorted(pause.step for pause in pauses))
    return len(spacings) >= 3 and bool(spacings.max() <= 1.5 * spacings.min())
