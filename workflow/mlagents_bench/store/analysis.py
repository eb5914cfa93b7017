"""Tells whether a study's stored tables are up to date, from the stamp at the head of its analysis.json."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from mlagents_bench import files
from mlagents_bench.contract import FORMAT, as_json
from mlagents_bench.store import transaction
from mlagents_bench.store.attempt import Attempt
from mlagents_bench.store.layout import ANALYSIS, REPORT, RUNS, SCALARS, STUDY_FILES
from mlagents_bench.store.manifest import PLANNED, Manifest, read_manifest
from mlagents_bench.store.versioned import Damaged, Newer, Shape, read

ANALYSIS_VERSION = 7  # raise it when the analysis changes, so that stored tables are made again. Nothing retrains.


class Stamp(Shape):
    """What a study's tables were made from."""

    format: int = FORMAT
    analysis_version: int = 0
    state: str  # see `state`
    checksums: dict[str, int] = Field(default_factory=dict)  # the CRC-32 of each Parquet table


def read_stamp(study: Path) -> Stamp:
    """Reads the stamp of a study's analysis.json. Raises `Damaged` if it is missing or damaged."""
    return read(transaction.path(study, ANALYSIS), Stamp, "`mlagents-bench report` makes it again.")


def state(manifest: Manifest, matched: Iterable[Attempt | None]) -> str:
    """Returns a digest of the manifest and of each run's outcome. `matched` has the attempt for each of its runs."""
    outcomes = [
        attempt and (attempt.folder.name, attempt.outcome, as_json(attempt.evaluation(slot.evaluation)))
        for slot, attempt in zip(manifest.runs, matched, strict=True)
    ]
    return files.digest([manifest.model_dump(), outcomes])


def has_tables(study: Path, wanted_state: str) -> bool:
    """Returns whether the study's tables are complete, and were made from `wanted_state` by this analysis."""
    is_changing = (study / transaction.ARRIVING).exists() or (study / PLANNED).exists()
    if is_changing or not all((study / name).exists() for name in STUDY_FILES):
        return False
    try:
        read_manifest(study)
        stamp = read_stamp(study)
        is_whole = stamp.checksums == {name: zlib.crc32((study / name).read_bytes()) for name in (RUNS, SCALARS)}
    except Newer:
        raise
    except (Damaged, OSError):
        return False
    return is_whole and stamp.analysis_version == ANALYSIS_VERSION and stamp.state == wanted_state


def is_reported(study: Path) -> bool:
    """Returns whether the report is at least as new as the study's tables."""
    report = study.parent / REPORT
    return report.exists() and report.stat().st_mtime >= (study / ANALYSIS).stat().st_mtime
