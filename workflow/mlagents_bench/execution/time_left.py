"""Estimates the time that a batch's remaining runs will take, from those that have ended.

Under Snakemake each run has a process of its own, so the queue and the durations are files in the batch's folder.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from mlagents_bench import files
from mlagents_bench.planning.plan import Run


class QueueEstimate(NamedTuple):
    """What is known about a run and those after it. The seconds are None until some run has ended."""

    position: int  # counted from 0
    later_runs: int
    usual_seconds: float | None = None
    later_seconds: float | None = None


def write_queue(folder: Path, runs: Sequence[Run]) -> None:
    """Stores each run's study and configuration, in the order in which they will train."""
    files.write_json(folder / "queue.json", [f"{run.spec.study}/{run.spec.configuration}" for run in runs])


def record_duration(folder: Path, position: int, seconds: float) -> None:
    """Stores how long the job at that position of the queue took."""
    files.write_json(folder / f"{position}.seconds", seconds)


def durations(folder: Path) -> dict[int, float]:
    """Returns the seconds of each job that has ended, by its position."""
    return {int(path.stem): files.read_json(path) for path in folder.glob("*.seconds")}


def queue_at(folder: Path, position: int) -> QueueEstimate:
    """Expects each run to take as long as the ended runs of its configuration, or else as all ended runs."""
    queue, ended = files.read_json(folder / "queue.json"), durations(folder)
    later = queue[position + 1 :]
    if not ended:
        return QueueEstimate(position, len(later))
    by_configuration = defaultdict(list)
    for other, seconds in ended.items():
        by_configuration[queue[other]].append(seconds)
    means = {configuration: fmean(seconds) for configuration, seconds in by_configuration.items()}
    overall = fmean(ended.values())
    later_seconds = sum(means.get(configuration, overall) for configuration in later)
    return QueueEstimate(position, len(later), means.get(queue[position], overall), later_seconds)
