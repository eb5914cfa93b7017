"""What a study's stored tables say of its runs. It stands in wherever their own files are gone or damaged."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from mlagents_bench import store
from mlagents_bench.collect import schema
from mlagents_bench.store.series import NO_SCALARS, Series

Row = dict[str, Any]


class Kept:
    def __init__(
        self, study: Path, manifest: store.Manifest | None, runs: pd.DataFrame | None, scalars: pd.DataFrame | None
    ) -> None:
        """Each is None where it could not be read."""
        self._manifest, self._scalars = manifest, scalars
        self._slots = {(slot.configuration, slot.seed): slot for slot in (manifest.runs if manifest else ())}
        self.rows: dict[Path, list[Row]] = defaultdict(list)  # under the folder of their attempt
        for row in [] if runs is None else runs.dropna(subset=["path", "batch"]).to_dict("records"):
            folder = study.joinpath("runs", *PurePosixPath(row["path"]).parts[-2:])
            self.rows[folder].append({str(name): value for name, value in row.items() if pd.notna(value)})
        self._folders = {(rows[0]["configuration"], rows[0]["seed"]): folder for folder, rows in self.rows.items()}

    def folder_of(self, slot: store.Slot, since: str) -> Path | None:
        """The attempt that stood for this very run."""
        run = slot.configuration, slot.seed
        folder, was = self._folders.get(run), self._slots.get(run)
        return folder if folder and was and was.key == slot.key and self.rows[folder][0]["batch"] >= since else None

    def evaluated_alike(self, slot: store.Slot, row: Row) -> bool:
        was = self._slots.get((row["configuration"], row["seed"]))
        return bool(was and was.evaluation == slot.evaluation)

    def requires(self, require: dict[str, Any]) -> bool:
        return bool(self._manifest and self._manifest.require == require)

    @cached_property
    def _series(self) -> dict[tuple[str, str], Series]:
        return {} if self._scalars is None else schema.by_behavior(self._scalars)

    def scalars(self, run: str, behavior: str | None) -> Series:
        return self._series.get((run, behavior or ""), NO_SCALARS)
