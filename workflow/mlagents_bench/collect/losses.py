"""Collects a run whose files are no longer all there, from what the tables have kept of it."""

from collections.abc import Iterator
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.collect import attempt as fresh
from mlagents_bench.collect import schema
from mlagents_bench.collect.kept import Kept, Row
from mlagents_bench.store.attempt import open_attempt
from mlagents_bench.store.series import Series

Collected = list[tuple[Row, Series]]
STANDS = "the stored rows stand in for it"
# These follow from the study or from other columns, and are worked out again.
DERIVED: tuple[str, ...] = ("study", "configuration", "seed", "path", "run", "tag", "requirement_met", "warnings")
DERIVED += (*schema.COMMON, *schema.CURVE, "reused")
FROM_EVENTS = ("final_reward", "best_reward", "counts_from_step")


def measured(row: Row) -> Row:
    own = ("cpus", "smt", "torch_threads")  # factors that the job reports
    return {
        name: value
        for name, value in row.items()
        if name in own or not (name in DERIVED or name in schema.FACTORS or name.startswith("eval_"))
    }


def _name(path: Path, folder: Path) -> str:
    """From the study's folder down."""
    return path.relative_to(folder.parents[3]).as_posix()


def cause(folder: Path) -> str | None:
    """Why an attempt's folder gives no finished run."""
    if not folder.is_dir():
        return f"{_name(folder, folder)} is gone"
    attempt = open_attempt(folder)
    if damage := attempt if isinstance(attempt, store.Damaged) else attempt.damage:
        return damage.words(folder.parents[3])
    return None if (folder / store.RECORD).exists() else f"{_name(folder / store.RECORD, folder)} is missing"


def from_tables(folder: Path, kept: Kept) -> Collected:
    """The run's own files say nothing that can be used."""
    return [
        (measured(row) | {"warnings": row.get("warnings")}, kept.scalars(row["run"], row.get("behavior")))
        for row in kept.rows[folder]
    ]


def completed(attempt: store.Attempt, run: str, kept: Kept) -> tuple[Collected, list[str]]:
    """A finished attempt never changes, so whatever its files no longer say has been lost. Also says what that is."""
    stored = {row.get("behavior"): row for row in kept.rows.get(attempt.folder, ())}
    cut = {name: row for name, row in stored.items() if row.get("reused") == "curve"}  # only their curves are its own
    stored = {name: row for name, row in stored.items() if row["outcome"] == attempt.outcome and name not in cut}
    run = next((row["run"] for row in (stored | cut).values()), run if not kept.rows else "")
    collected, lost = [], list[str]()
    found = fresh.behaviors(attempt, also=[name for name in stored | cut if name])
    for behavior, scalars, problems in found:
        if len((before := kept.scalars(run, behavior)).tag) > len(scalars.tag):
            lost.append(f"{_name(attempt.folder / 'trainer', attempt.folder)} has lost event data; {STANDS}")
            scalars, problems = before, []
        row, was = fresh.row(attempt, behavior, scalars, problems), stored.get(behavior or None, {})
        lacking = {name: value for name, value in measured(was).items() if row.get(name) is None}
        lost += _lacking(attempt, set(lacking), has_curve=bool(scalars.tag))
        if attempt.finished and was:
            lacking |= {name: was[name] for name in ("provenance",) if name in was}
        if lacking.keys() & set(schema.USAGE) or attempt.record.warnings is None:
            lacking["warnings"] = was.get("warnings") or row["warnings"]
        collected.append((row | lacking, scalars))
    return collected, lost


def _lacking(attempt: store.Attempt, columns: set[str], has_curve: bool) -> Iterator[str]:
    folder = attempt.folder
    if not has_curve and (columns & set(FROM_EVENTS) or (attempt.finished and not (folder / "trainer").is_dir())):
        yield f"{_name(folder / 'trainer', folder)} has lost its event files; no table holds the run's curves either"
    if columns & set(schema.FROM_TIMERS):
        yield f"{_name(folder / fresh.TIMERS, folder)} is missing or damaged; {STANDS}"
    if others := sorted(columns - {*FROM_EVENTS, *schema.FROM_TIMERS}):
        yield f"{_name(folder / store.RECORD, folder)} is damaged (it gives no {others[0]}); {STANDS}"
