"""The two collected tables on disk. Every later stage starts from these."""

from pathlib import Path

import pandas as pd

from mlagents_bench import files
from mlagents_bench.collect import schema
from mlagents_bench.errors import bad_input

RUNS, SCALARS = "runs.parquet", "scalars.parquet"


def write(study: Path, runs: pd.DataFrame, scalars: pd.DataFrame) -> None:
    for name, table in ((SCALARS, scalars), (RUNS, runs)):
        with files.whole(study / name) as part:
            table.to_parquet(part, index=False, compression="zstd")


def read_runs(study: Path) -> pd.DataFrame:
    try:
        return schema.typed_runs(pd.read_parquet(study / RUNS))
    except ValueError as error:
        raise bad_input(study / RUNS, "", "is damaged", "restore it.") from error
