"""Diagnoses each run from the stored tables: is it learning, where does the time go, and what should change first?

`learning`, `timing` and `advice` answer those with the typed values of `findings`. `table` writes these to
findings.csv, `words` and `overview` word them, and `commands` gives each advice its command.
"""

from collections import defaultdict
from typing import Any

import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis.diagnosis import advice, learning, speed_rules, timing
from mlagents_bench.analysis.diagnosis.findings import Inference, RunDiagnosis, TimeUse
from mlagents_bench.collect import schema
from mlagents_bench.store.series import NO_SCALARS, Series

Row = dict[str, Any]


def diagnose(manifest: store.Manifest, runs: pd.DataFrame, scalars: pd.DataFrame) -> list[RunDiagnosis]:
    """Of every run that came to its end, or was imported. `runs` has a row for each behavior of each run."""
    counts = ~runs["outcome"].isin(schema.UNFINISHED) & ~runs["not_ranked"].isin([schema.LEFT_BEHIND])
    rows_by_run = defaultdict[str, list[Row]](list)
    for cells in runs[counts].to_dict("records"):
        rows_by_run[cells["run"]].append({str(name): value for name, value in cells.items() if pd.notna(value)})
    series = schema.by_behavior(scalars)
    named = {one.name: one for one in manifest.configurations}
    trained = [] if manifest.imported else [named[name] for name in runs.loc[counts, "configuration"].unique()]

    found = []
    for run, rows in rows_by_run.items():
        rows.sort(key=lambda row: -row.get("steps", 0))
        curves = [latest_attempt(row, series.get((run, row.get("behavior", "")), NO_SCALARS)) for row in rows]
        configuration = named[rows[0]["configuration"]]
        on_learning = []
        for row, curve in zip(rows, curves, strict=True):
            on_learning += learning.of_behavior(row, curve, speed_rules.settings_of(configuration, row), manifest)
        is_inference = any(isinstance(one, Inference) for one in on_learning)
        on_time = [] if is_inference else timing.of_run(rows, curves[0], manifest.imported)
        use = next((one for one in on_time if isinstance(one, TimeUse)), None)
        found.append(
            RunDiagnosis(
                configuration=configuration.name,
                run=run,
                row=rows[0],
                learning=on_learning,
                timing=on_time,
                advice=advice.ranked(configuration, rows[0], on_learning, use, trained),
            )
        )
    return found


def latest_attempt(row: Row, scalars: Series) -> Series:
    """An imported record keeps its earlier attempts before 0 seconds, and inference after its end."""
    if "batch" in row:
        return scalars
    return scalars.where(~(scalars.seconds < 0) & ~(scalars.seconds > row.get("seconds", float("inf"))))
