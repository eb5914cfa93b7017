"""Finds where a run stood still between two summaries: the Editor was paused, or the machine slept."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mlagents_bench.store.series import Series

LEAST_SECONDS = 30
TIMES_LONGER = 4  # than the run's longest ordinary gap between summaries
MOST_PAUSES = 10  # and a quarter of the gaps. Long gaps that come more often than that are the run's own rhythm.


class Pause(NamedTuple):
    step: int  # of the summary that came after it
    seconds: float  # how much longer than usual that summary took
    gap: tuple[float, float]  # the times of the summaries before and after it


class Summaries(NamedTuple):
    """One entry for each summary, in order of steps."""

    step: npt.NDArray[np.int64]
    seconds: npt.NDArray[np.float64]
    follows_update: npt.NDArray[np.bool_]


def summaries(scalars: Series) -> Summaries:
    """ML-Agents reports losses only in the summaries that follow an update."""
    steps, first = np.unique(scalars.step, return_index=True)
    losses = {tag for tag in set(scalars.tag) if tag.startswith("Losses/")}
    is_loss = np.fromiter((tag in losses for tag in scalars.tag), bool, len(scalars.tag))
    return Summaries(steps, scalars.seconds[first], np.isin(steps, scalars.step[is_loss]))


def find(scalars: Series, start: float | None = None) -> list[Pause]:
    """The pauses in one behavior's scalars. With the `start` of training, also one before the first summary.

    An update can take longer than many summaries, so gaps with an update are compared only with each other.
    """
    steps, times, follows_update = summaries(scalars)
    if start is None:
        steps, follows_update = steps[1:], follows_update[1:]
    else:
        times = np.concatenate([[start], times])
    gaps, found = np.diff(times), []
    for kind in (follows_update, ~follows_update):
        alike = np.sort(gaps[kind])
        if len(alike) < 3 or not alike[-1] > LEAST_SECONDS:
            continue
        usual = float(np.median(alike))
        longest_ordinary = alike[-1 - int(np.clip(len(alike) // 4, 1, MOST_PAUSES))]
        threshold = max(TIMES_LONGER * longest_ordinary, usual + LEAST_SECONDS)
        for index in np.flatnonzero(kind & (gaps > threshold)):
            # Steps are counted when a trajectory ends, so many long ones give a long gap and then a burst.
            is_burst = index + 1 < len(gaps) and gaps[index + 1] < np.median(gaps) / 4
            if not is_burst:
                gap = float(times[index]), float(times[index + 1])
                found.append(Pause(int(steps[index]), float(gaps[index]) - usual, gap))
    return [] if _is_rhythm(found) else sorted(found)


def _is_rhythm(pauses: list[Pause]) -> bool:
    """Long gaps that come again and again, after about as many steps, are the trainer's work."""
    spacings = np.diff(sorted(pause.step for pause in pauses))
    return len(spacings) >= 3 and bool(spacings.max() <= 1.5 * spacings.min())
