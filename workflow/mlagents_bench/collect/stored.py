"""Reads and writes the collected tables. Every later stage starts from these."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from mlagents_bench import store
from mlagents_bench.collect import migrations, schema
from mlagents_bench.collect.runs import Tables
from mlagents_bench.store import Damaged, transaction
from mlagents_bench.store.layout import RUNS, RUNS_CSV, SCALARS

FIX = "restore it, or run or import the study again."
FORMULA = r"\s*[=+\-@]|[\t\r]"  # text that starts like this is a formula to a spreadsheet
LOSSES = "lost_files"  # the key of `Tables.losses` in the metadata of runs.parquet


@contextmanager
def damage_guard(study: Path) -> Iterator[None]:
    """Turns an error in the use of a study's settings into `Damaged`, which names its study.json.

    The settings are too free in form to be checked key by key, so damage there shows only when they are used.
    """
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"is damaged, or does not fit its tables ({type(error).__name__}: {str(error)[:80]})"
        raise Damaged(study / store.MANIFEST, cause, FIX) from error


def parquet(table: pd.DataFrame) -> bytes:
    """Encodes a table as Parquet, with checksums so that damage shows."""
    return table.to_parquet(None, index=False, compression="zstd", write_page_checksum=True)


def runs_parquet(tables: Tables) -> bytes:
    """Encodes runs.parquet. Its metadata lists the files that were found lost while the runs were collected."""
    runs = tables.runs.copy(deep=False)
    runs.attrs = {LOSSES: tables.losses}
    return parquet(runs)


def csv(table: pd.DataFrame) -> bytes:
    """Encodes a table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for column in safe.select_dtypes(["string", "object"]):
        safe[column] = safe[column].astype("string").str.replace(f"^({FORMULA})", r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n").encode()


@contextmanager
def _reading(path: Path) -> Iterator[pd.DataFrame]:
    """Yields a Parquet table. An error in reading or checking it is raised as `Damaged`."""
    if not path.exists():
        raise Damaged(path, "is missing", FIX)
    try:
        yield pd.read_parquet(path, page_checksum_verification=True)
    except (pyarrow.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        raise Damaged(path, "is damaged", FIX) from error


def _checked_runs(table: pd.DataFrame) -> pd.DataFrame:
    if not migrations.has_columns_of_a_release(table):
        raise ValueError("these are not the columns of a table of runs")
    return migrations.upgrade_runs(table)


def _read_runs_and_losses(study: Path) -> tuple[pd.DataFrame, list[str]]:
    with _reading(transaction.path(study, RUNS)) as table:
        losses = [str(line) for line in table.attrs.pop(LOSSES, [])]
        return _checked_runs(table), losses


def read_collected_runs(study: Path) -> pd.DataFrame:
    """Reads a study's runs.parquet, of any release. Raises `Damaged` if it is missing or damaged."""
    return _read_runs_and_losses(study)[0]


def read_scalars(study: Path) -> pd.DataFrame:
    """Reads a study's scalars.parquet. Raises `Damaged` if it is missing or damaged."""
    with _reading(transaction.path(study, SCALARS)) as table:
        if not set(schema.SCALARS) <= set(table):
            raise ValueError("these are not the columns of a table of scalars")
        return table


def read_tables(study: Path) -> Tables:
    """Reads a study's manifest and tables. Scalars that cannot be read are empty, since they cost only the curves."""
    manifest = store.read_manifest(study)
    runs, losses = _read_runs_and_losses(study)
    scalars = schema.scalars_table([], [])
    with suppress(Damaged):
        scalars = read_scalars(study)
    return Tables(manifest, runs, scalars, losses)


def read_runs_csv(study: Path) -> pd.DataFrame | None:
    """Reads runs.csv back, with the analysis's columns and an empty `provenance`.

    Returns None unless the file is exactly as it was written, since a spreadsheet would have rounded it.
    """
    try:
        content = transaction.path(study, RUNS_CSV).read_bytes().replace(b"\r\n", b"\n")
        reals = [name for name, kind in schema.ALL_COLUMNS.items() if kind == schema.REAL]  # read_csv would round them
        kinds: dict[Any, Any] = schema.ALL_COLUMNS | dict.fromkeys(reals, object)
        table = pd.read_csv(io.BytesIO(content), dtype=kinds, keep_default_na=False, na_values=[""])
        table = table.astype({name: float for name in reals if name in table})
        for column in map(str, table.select_dtypes("string")):
            table[column] = table[column].str.replace(f"^'({FORMULA})", r"\1", regex=True)
        if csv(table) != content:
            return None
        table.insert(list(schema.RUNS).index("provenance"), "provenance", None)
        return _checked_runs(table).join(table.reindex(columns=list(schema.FROM_ANALYSIS)))
    except (OSError, ValueError, TypeError, IndexError, OverflowError):
        return None
