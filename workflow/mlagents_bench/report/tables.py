"""Writes a study's tables: it collects, analyses and exports. What cannot be made again is never overwritten."""

import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pandas as pd

from mlagents_bench import files, store
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema, stored
from mlagents_bench.collect.previous_tables import PreviousTables
from mlagents_bench.collect.runs import Tables, collect
from mlagents_bench.report import exports
from mlagents_bench.store import Damaged, layout, transaction
from mlagents_bench.store.analysis import ANALYSIS_VERSION, Stamp, read_stamp
from mlagents_bench.store.manifest import PLANNED

T = TypeVar("T")
Attempts = list[store.Attempt | None]  # the attempt, if any, for each run of a manifest


@dataclass
class Rebuilt:
    """What a rebuild has to tell the user."""

    repairs: list[str] = field(default_factory=list)  # a sentence on each file that was made again or set aside
    lost: dict[str, Damaged] = field(default_factory=dict)  # by study: damage that only the user can repair

    @property
    def lines(self) -> list[str]:
        """The repairs as notes, and the losses as warnings."""
        return [*(f"Note: {line}" for line in self.repairs), *(f"Warning: {damage}" for damage in self.lost.values())]


def refresh(results: Path, everything: bool = False, only: Path | None = None) -> Rebuilt:
    """Rebuilds the stale tables in a results folder. A damaged study does not stop the others.

    With `everything`, current tables are rebuilt too. `only` limits it to one study's folder.
    """
    total = Rebuilt()
    for study in [only] if only else store.studies(results):
        try:
            if everything or not _is_current(study):
                one = rebuild(study)
                total.repairs += one.repairs
                total.lost |= one.lost
        except Damaged as damage:
            total.lost[study.name] = damage
    return total


def _is_current(study: Path) -> bool:
    manifest = store.wanted_manifest(study)
    return store.has_tables(study, store.state(manifest, _attempts(study, manifest)))


def _attempts(study: Path, manifest: store.Manifest) -> Attempts:
    return store.match(manifest.runs, store.attempts(study), manifest.since)


def has_any_table(study: Path) -> bool:
    """Returns whether tables have ever been written for a study."""
    return any(transaction.path(study, name).exists() for name in layout.TABLES)


def rebuild(study: Path) -> Rebuilt:
    """Makes one study's tables again. Raises `Damaged`, and changes nothing, if the study cannot be read."""
    manifest = store.wanted_manifest(study)
    unreadable: dict[str, Damaged] = {}

    def read_or_note(name: str, read: Callable[[Path], T]) -> T | None:
        try:
            return read(study)
        except store.Newer:
            raise
        except Damaged as damage:
            unreadable[name] = damage
            return None

    old_manifest = read_or_note(layout.MANIFEST, store.read_manifest)
    runs = read_or_note(layout.RUNS, stored.read_collected_runs)
    scalars = read_or_note(layout.SCALARS, stored.read_scalars)
    read_or_note(layout.ANALYSIS, read_stamp)
    if runs is None:
        runs = stored.read_runs_csv(study)
    had_tables = has_any_table(study) or transaction.path(study, layout.ANALYSIS).exists()
    is_unchanged = had_tables and old_manifest == manifest
    attempts = _attempts(study, manifest)
    if is_unchanged and runs is None and not any(attempts):
        raise unreadable[layout.RUNS]

    result = Rebuilt()
    with stored.damage_guard(study):
        kept = PreviousTables(study, old_manifest, runs, scalars)
        if is_unchanged and runs is not None and not any(study.glob("runs/*/*/*.json")):
            if scalars is None:
                result.lost[study.name] = unreadable.pop(layout.SCALARS)
            analysis = _without_run_folders(study, manifest, runs, scalars, result.lost.get(study.name))
            scalars_file = None if scalars is None else transaction.path(study, layout.SCALARS).read_bytes()
        else:
            analysis = StudyAnalysis(collect(study, manifest, attempts, kept))
            scalars_file = stored.parquet(analysis.tables.scalars)
        contents = _file_contents(analysis, store.state(manifest, attempts), scalars_file)
    if had_tables:
        result.repairs = [f"{damage.path} {damage.cause}, and has been made again." for damage in unreadable.values()]
        if _would_lose_data(study, analysis.tables, kept, unreadable, attempts):
            result.repairs.append(f"The earlier tables could not be made again, and are kept in {_set_aside(study)}.")
    _write(study, contents)
    return result


def _without_run_folders(
    study: Path, manifest: store.Manifest, runs: pd.DataFrame, scalars: pd.DataFrame | None, damage: Damaged | None
) -> StudyAnalysis:
    """Analyses a study that has only its tables, such as an imported one. `damage` says why `scalars` is None."""
    tables = Tables(manifest, schema.typed_runs(runs), schema.scalars_table([], []) if scalars is None else scalars)
    if len(runs) and not manifest.imported and not _is_published(study, runs):
        tables.losses.append(f"{study.name}/runs no longer holds the runs; the stored rows stand in for them")
    if not damage:
        return StudyAnalysis(tables)
    tables.losses.append(f"{damage.words(study.parent)}; the report has no curves without it")
    return StudyAnalysis(tables, stored.read_runs_csv(study))


def _is_published(study: Path, runs: pd.DataFrame) -> bool:
    """Returns whether a study's folder is from a published site, which never had the runs' own files.

    Its tables show that by themselves: every collected run's provenance has the key `log_end`, which is not published.
    """
    provenance = runs["provenance"].dropna()
    has_public_tables = len(provenance) > 0 and not provenance.str.contains('"log_end"').any()
    return has_public_tables or (study / store.REPORT.name).exists() or (study / "specs").is_dir()


def _would_lose_data(
    study: Path, new: Tables, kept: PreviousTables, unreadable: dict[str, Damaged], attempts: Attempts
) -> bool:
    """Returns whether the stored tables hold anything that neither the new ones nor the runs' own files do."""
    if new.manifest.imported:  # its runs.csv holds all that its runs.parquet did
        return False
    if any(name in unreadable and unreadable[name].path.exists() for name in (layout.RUNS, layout.SCALARS)):
        return bool(new.losses) or not all(attempts)
    staying = {study.parent / path for path in new.runs["path"].dropna()}
    leaving = [folder for folder, rows in kept.rows.items() if folder not in staying and "best_reward" in rows[0]]
    own_files = (store.SPEC, store.RECORD, "trainer/*/*.tfevents.*")
    return not all(any(folder.glob(pattern)) for folder in leaving for pattern in own_files)


def _set_aside(study: Path) -> Path:
    """Copies the study's tables into a new folder under `earlier`, and returns that folder."""
    folder = layout.new_earlier_folder(study)
    folder.mkdir(parents=True)
    for name in layout.STUDY_FILES:
        if transaction.path(study, name).exists():
            shutil.copyfile(transaction.path(study, name), folder / name)
    return folder


def replace(study: Path, tables: Tables) -> Path | None:
    """Stores a study that has no run folders, in place of whatever was stored there.

    If the earlier tables hold runs that the new ones lack, they are kept, and the folder that has them is returned.
    """
    state = store.state(tables.manifest, [None] * len(tables.manifest.runs))
    contents = _file_contents(StudyAnalysis(tables), state, stored.parquet(tables.scalars))
    kept_in = _set_aside(study) if _holds_other_runs(study, tables.runs) else None
    _write(study, contents)
    return kept_in


def _holds_other_runs(study: Path, new: pd.DataFrame) -> bool:
    """A run that has only trained on since counts as the same run: it has no fewer steps, and no lower best reward."""
    try:
        earlier: pd.DataFrame | None = stored.read_collected_runs(study)
    except Damaged:
        earlier = stored.read_runs_csv(study)
    if earlier is None:
        return False
    keys = ["path", "run", "behavior"]
    growing = ["steps", "best_reward"]
    both = earlier[keys + growing].merge(new[keys + growing], "left", keys, suffixes=("", "_now"), indicator=True)
    for column in growing:
        has_grown = (both[f"{column}_now"] >= both[column]).fillna(False)
        if (both[column].notna() & ~has_grown).any():
            return True
    return bool((both["_merge"] == "left_only").any())


def preview(study: Path, manifest: store.Manifest) -> Summary:
    """Returns the summary that the study's runs would give under `manifest`. It writes nothing."""
    return StudyAnalysis(
        collect(study, manifest, _attempts(study, manifest), PreviousTables(study, None, None, None))
    ).summary


def _file_contents(analysis: StudyAnalysis, state: str, scalars_file: bytes | None) -> dict[str, bytes]:
    """Returns each of the study's files by name. `scalars_file` is None if that table is lost."""
    collected = {layout.RUNS: stored.runs_parquet(analysis.tables)}
    if scalars_file:
        collected[layout.SCALARS] = scalars_file
    checksums = {name: zlib.crc32(content) for name, content in collected.items()}
    stamp = Stamp(analysis_version=ANALYSIS_VERSION, state=state, checksums=checksums)
    return collected | {
        layout.MANIFEST: files.json_text(analysis.manifest.model_dump()).encode(),
        layout.RUNS_CSV: stored.csv(exports.runs_table(analysis.runs)),
        layout.SUMMARY_CSV: stored.csv(exports.summary_table(analysis.summary)),
        layout.FINDINGS_CSV: stored.csv(exports.findings_table(analysis.diagnoses)),
        layout.ANALYSIS: files.json_text(stamp.model_dump() | exports.as_json(analysis.conclusions)).encode(),
    }


def _write(study: Path, contents: dict[str, bytes]) -> None:
    transaction.write(study, contents)
    (study / PLANNED).unlink(missing_ok=True)
