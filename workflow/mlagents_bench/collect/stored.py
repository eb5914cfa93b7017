"""The tables on disk. Every later stage starts from these."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from mlagents_bench.collect import schema
from mlagents_bench.store import Damaged, together
from mlagents_bench.store.layout import RUNS, RUNS_CSV, SCALARS

FIX = "restore it, or run or import the study again."
FORMULA = r"\s*[=+\-@]|[\t\r]"


def parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(None, index=False, compression="zstd", write_page_checksum=True)


def csv(table: pd.DataFrame) -> bytes:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""
    safe = table.copy()
    for column in safe.select_dtypes(["string", "object"]):
        safe[column] = safe[column].astype("string").str.replace(f"^({FORMULA})", r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def _read(path: Path, **options: Any) -> pd.DataFrame:
    if not path.exists():
        raise Damaged(path, "is missing", FIX)
    try:
        return pd.read_parquet(path, page_checksum_verification=True, **options)
    except (pyarrow.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        raise Damaged(path, "is damaged", FIX) from error


def _typed_runs(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Columns are only ever added, so a sound table of any release starts as ours does, and has more or fewer."""
    ours, first = list(schema.RUNS), schema.FIRST_COLUMNS
    try:
        if list(table)[:first] != ours[:first] or not (set(table) <= set(ours) or set(table) >= set(ours)):
            raise ValueError("other columns")
        return schema.typed_runs(table)
    except (ValueError, TypeError) as error:
        raise Damaged(path, "is damaged", FIX) from error


def read_runs(study: Path) -> pd.DataFrame:
    path = together.path(study, RUNS)
    return _typed_runs(_read(path), path)


def read_scalars(study: Path, tags: list[str] | None = None) -> pd.DataFrame:
    path = together.path(study, SCALARS)
    table = _read(path, filters=[("tag", "in", tags)] if tags else None)
    if not set(schema.SCALARS) <= set(table):
        raise Damaged(path, "is damaged", FIX)
    return table


def runs_from_csv(study: Path) -> pd.DataFrame | None:
    """All but the provenance. None unless the file is as it was written: a spreadsheet would have rounded it."""
    path = together.path(study, RUNS_CSV)
    try:
        content = path.read_bytes().replace(b"\r\n", b"\n")
        reals = [name for name, kind in schema.RUNS.items() if kind == schema.REAL]  # read_csv would round them
        kinds: dict[Any, Any] = schema.RUNS | dict.fromkeys(reals, object)
        table = pd.read_csv(io.BytesIO(content), dtype=kinds, keep_default_na=False, na_values=[""])
        table = table.astype({name: float for name in reals if name in table})
        for column in map(str, table.select_dtypes("string")):
            table[column] = table[column].str.replace(f"^'({FORMULA})", r"\1", regex=True)
        if csv(table) != content:
            return None
        table.insert(list(schema.RUNS).index("provenance"), "provenance", None)
        return _typed_runs(table, path)
    except (OSError, ValueError, TypeError, IndexError, OverflowError, Damaged):
        return None
