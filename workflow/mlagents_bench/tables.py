"""Rebuilds one study's tables: collect, then analyse."""

from pathlib import Path

import pandas as pd

from mlagents_bench import files, store
from mlagents_bench.analysis.findings import findings
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema, stored
from mlagents_bench.collect.runs import collect


def refresh(results: Path) -> None:
    """Rebuilds what is out of date. The report shows every study, also one whose own command was interrupted."""
    for study in store.studies(results):
        if not store.has_tables(study, store.state(*store.open_study(study))):
            rebuild(study)


def rebuild(study: Path) -> None:
    manifest, matched = store.open_study(study)
    # Results that travel without their run folders, such as imported or published ones, stand on their tables.
    if (study / "runs").is_dir() or not (study / stored.RUNS).exists():
        stored.write(study, *collect(manifest, matched, study.parent))
    runs = stored.read_runs(study)
    summary = Summary(manifest, runs)
    write_csv(study / "runs.csv", runs.drop(columns=schema.NOT_IN_CSV))
    write_csv(study / "summary.csv", summary.table)
    files.write_json(
        study / store.ANALYSIS, {"format": store.FORMAT, "state": store.state(manifest, matched), **findings(summary)}
    )


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""
    safe = table.copy()
    for column in safe.select_dtypes(["string", "object"]):
        safe[column] = safe[column].astype("string").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
    files.write_text(path, safe.to_csv(index=False, lineterminator="\n"))
