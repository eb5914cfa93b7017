"""Prints a study's ranking so far, between two runs. It reads only run.json, so that it is quick."""

import math
import statistics
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.contract import Record
from mlagents_bench.wording import count, listing, number, span


def values_so_far(study: Path, manifest: store.Manifest) -> dict[str, list[float]]:
    """Returns each finished run's seconds to the goal, or with no goal its steps per second, by configuration.

    A miss is infinite. Only runs from the same kind of host as the newest run count.
    """
    matched = store.match(manifest.runs, store.attempts(study), manifest.since)
    finished = [(slot, run) for slot, run in zip(manifest.runs, matched, strict=True) if run and run.finished]
    newest = max((run for _, run in finished), key=lambda run: run.spec.batch, default=None)
    values = defaultdict(list)
    for slot, run in finished:
        if newest and newest.record.host and run.record.host and run.record.host.label == newest.record.host.label:
            values[slot.configuration].append(_value(slot, run.record, bool(manifest.goal)))
    return values


def _value(slot: store.Slot, record: Record, has_goal: bool) -> float:
    behaviors = (record.behaviors or {}).values()
    if not has_goal:
        return sum(behavior.steps_per_second for behavior in behaviors)
    if slot.cut:  # The run is reused from under another goal.
        return slot.cut.seconds_to_goal or math.inf
    return next((one.seconds_to_goal for one in behaviors if one.seconds_to_goal is not None), math.inf)


def show(study: Path) -> None:
    """Prints the medians in one line, the best first, if there are two configurations to compare."""
    with suppress(store.Damaged):  # The report will say so.
        manifest = store.wanted_manifest(study)
        values = values_so_far(study, manifest)
        if len(values) < 2:
            return
        medians = {name: statistics.median(own) for name, own in values.items()}
        ranked = sorted(medians, key=medians.__getitem__, reverse=not manifest.goal)
        entries = listing([f"{name} {_describe(medians[name], bool(manifest.goal))}" for name in ranked])
        runs = count(sum(map(len, values.values())), "run")
        print(f"{manifest.name} so far (medians of {runs}, not yet a verdict): {entries}.", flush=True)


def _describe(median: float, has_goal: bool) -> str:
    if not has_goal:
        return f"{number(median)} steps/s"
    return span(median) if median < math.inf else "short of the goal"
