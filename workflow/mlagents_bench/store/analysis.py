"""analysis.json: a study's findings in words, and what they were made from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mlagents_bench import files
from mlagents_bench.contract import as_json
from mlagents_bench.store import together
from mlagents_bench.store.attempt import Attempt
from mlagents_bench.store.layout import ANALYSIS, REPORT, STUDY_FILES
from mlagents_bench.store.manifest import PLANNED, Manifest, read_manifest
from mlagents_bench.store.versioned import Damaged, Newer, Shape, read


class Analysis(Shape):
    state: str
    title: str
    answer: str
    ranking: Annotated[list[list[str]], Field(min_length=1)]  # a header, then rows
    notes: list[str]
    warnings: list[str]
    failed: int
    shortfalls: list[str]
    sizes: dict[str, int] = Field(default_factory=dict)  # of the Parquet tables: a cut one shows without pandas


def read_analysis(study: Path) -> Analysis:
    fix = "`mlagents-bench report` makes it again."
    return read(together.path(study, ANALYSIS), Analysis, fix)


def state(manifest: Manifest, matched: Iterable[Attempt | None]) -> str:
    """Names what the tables are made from. They are rebuilt when it differs from the one stored with them."""
    outcomes = [
        attempt and (attempt.folder.name, attempt.record.outcome, as_json(attempt.evaluation(slot.evaluation)))
        for slot, attempt in zip(manifest.runs, matched, strict=True)
    ]
    return files.digest([manifest.model_dump(), outcomes])


def has_tables(study: Path, wanted: str) -> bool:
    unsettled = (study / together.ARRIVING).exists() or (study / PLANNED).exists()
    if unsettled or not all((study / name).exists() for name in STUDY_FILES):
        return False
    try:
        read_manifest(study)
        analysis = read_analysis(study)
    except Newer:
        raise
    except Damaged:
        return False
    sizes = {name: (study / name).stat().st_size for name in STUDY_FILES}
    return analysis.state == wanted and analysis.sizes.items() <= sizes.items()


def is_reported(study: Path) -> bool:
    report = study.parent / REPORT
    return report.exists() and report.stat().st_mtime >= (study / ANALYSIS).stat().st_mtime
