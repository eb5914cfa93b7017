"""A study's ranking so far, in a line. It reads only the runs' own records, and is made between two runs."""

import math
import statistics
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.contract import Record
from mlagents_bench.wording import count, listing, number, span


def _seconds_to_goal(record: Record) -> float:
    times = (measured.seconds_to_goal for measured in (record.behaviors or {}).values())
    return next((time for time in times if time is not None), math.inf)


def show(study: Path) -> None:
    with suppress(store.Damaged):  # the report will say so
        if said := line(study, store.wanted_manifest(study)):
            print(said, flush=True)


def line(study: Path, manifest: store.Manifest) -> str | None:
    matched = store.match(manifest.runs, store.attempts(study), manifest.since)
    done = [(slot, one) for slot, one in zip(manifest.runs, matched, strict=True) if one and one.finished]
    newest = max(done, key=lambda pair: pair[1].spec.batch)[1].record.host if done else None
    figures = defaultdict(list)
    for slot, attempt in done:
        if not ((host := attempt.record.host) and newest and host.label == newest.label):
            continue
        if not manifest.goal:
            figure = sum(measured.steps_per_second for measured in (attempt.record.behaviors or {}).values())
        elif slot.cut:
            figure = slot.cut.seconds_to_goal or math.inf
        else:
            figure = _seconds_to_goal(attempt.record)
        figures[slot.configuration].append(figure)
    if len(figures) < 2:
        return None
    medians = {name: statistics.median(values) for name, values in figures.items()}
    order = sorted(medians, key=lambda name: medians[name] if manifest.goal else -medians[name])
    said = [f"{name} {_words(medians[name], bool(manifest.goal))}" for name in order]
    runs = count(sum(map(len, figures.values())), "run")
    return f"{manifest.name} so far, by the medians of {runs} and with no verdict: {listing(said)}."


def _words(median: float, to_goal: bool) -> str:
    if not to_goal:
        return f"{number(median)} steps/s"
    return span(median) if median < math.inf else "short of the goal"
