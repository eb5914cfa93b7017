"""Rebuilds a study's tables: collect, then analyse. What cannot be made again is never written over."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pandas as pd

from mlagents_bench import files, store
from mlagents_bench.analysis import common_reward, curves, diagnosis
from mlagents_bench.analysis.diagnosis import table as findings_table
from mlagents_bench.analysis.findings import findings
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import evaluation, migrations, schema, stored
from mlagents_bench.collect.kept import Kept
from mlagents_bench.collect.runs import Tables, collect
from mlagents_bench.contract import FORMAT
from mlagents_bench.store import Damaged, layout, together
from mlagents_bench.store.manifest import PLANNED

T = TypeVar("T")


@dataclass
class Rebuilt:
    mended: list[str] = field(default_factory=list)  # to be said once
    lost: dict[str, Damaged] = field(default_factory=dict)  # by study: what only the user can bring back

    @property
    def lines(self) -> list[str]:
        return [*(f"Note: {line}" for line in self.mended), *(f"Warning: {damage}" for damage in self.lost.values())]


def refresh(results: Path, everything: bool = False, only: Path | None = None) -> Rebuilt:
    """Rebuilds what is out of date. The report shows every study, also one whose own command was interrupted."""
    done = Rebuilt()
    for study in [only] if only else store.studies(results):
        try:
            one = rebuild(study) if everything or not _is_current(study) else Rebuilt()
        except Damaged as damage:
            one = Rebuilt(lost={study.name: damage})
        done = Rebuilt(done.mended + one.mended, done.lost | one.lost)
    return done


def _is_current(study: Path) -> bool:
    manifest = store.wanted_manifest(study)
    return store.has_tables(study, store.state(manifest, _matched(study, manifest)))


def _matched(study: Path, manifest: store.Manifest) -> list[store.Attempt | None]:
    return store.match(manifest.runs, store.attempts(study), manifest.since)


@contextmanager
def fitting(study: Path) -> Iterator[None]:
    """A study's settings are too free in form to be checked key by key, so damage there shows only in their use."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"is damaged, or does not fit its tables ({type(error).__name__}: {str(error)[:80]})"
        raise Damaged(study / store.MANIFEST, cause, stored.FIX) from error


def rebuild(study: Path) -> Rebuilt:
    """Raises Damaged, and changes nothing, if the study cannot be read."""
    manifest, unread = store.wanted_manifest(study), dict[str, Damaged]()

    def tried(name: str, read: Callable[[Path], T]) -> T | None:
        try:
            return read(study)
        except store.Newer:
            raise
        except Damaged as damage:
            unread[name] = damage
            return None

    before = tried(layout.MANIFEST, store.read_manifest)
    runs, scalars = tried(layout.RUNS, stored.read_runs), tried(layout.SCALARS, stored.read_scalars)
    tried(layout.ANALYSIS, store.read_analysis)
    runs = stored.runs_from_csv(study) if runs is None else runs
    had_tables = any(together.path(study, name).exists() for name in (*layout.TABLES, layout.ANALYSIS))
    matched = _matched(study, manifest)
    with fitting(study):
        done, kept = Rebuilt(), Kept(study, before, runs, scalars)
        # Results that travel without their run folders, such as imported or published ones, stand on their tables.
        unchanged = had_tables and before == manifest
        if unchanged and runs is None and not any(matched):
            raise unread[layout.RUNS]
        if unchanged and runs is not None and not any(study.glob("runs/*/*/*.json")):
            tables = Tables(manifest, runs, schema.scalars_table([], []) if scalars is None else scalars)
            scalars_file = None if scalars is None else together.path(study, layout.SCALARS).read_bytes()
            if len(runs) and not manifest.imported and not (study / "specs").is_dir():
                tables.losses = [f"{study.name}/runs no longer holds the runs; the stored rows stand in for them"]
            if scalars is None:
                done.lost[study.name] = damage = unread.pop(layout.SCALARS)
                tables.losses.append(f"{damage.words(study.parent)}; the report has no curves without it")
        else:
            tables = collect(study, manifest, matched, kept)
            scalars_file = stored.parquet(tables.scalars)
        contents = _contents(tables, store.state(manifest, matched), scalars_file)
    if had_tables:
        done.mended = [f"{damage.path} {damage.cause}, and has been made again." for damage in unread.values()]
        if _would_lose(study, tables, kept, unread, matched):
            done.mended.append(f"The earlier tables could not be made again, and are kept in {_set_aside(study)}.")
    _write(study, contents)
    return done


def _would_lose(
    study: Path, new: Tables, kept: Kept, unread: dict[str, Damaged], matched: list[store.Attempt | None]
) -> bool:
    if new.manifest.imported:  # its runs.csv holds all that its runs.parquet did
        return False
    if any(name in unread and unread[name].path.exists() for name in (layout.RUNS, layout.SCALARS)):
        return bool(new.losses) or not all(matched)
    staying = {study.parent / path for path in new.runs["path"].dropna()}
    leaving = [folder for folder, rows in kept.rows.items() if folder not in staying and "best_reward" in rows[0]]
    whole = (store.SPEC, store.RECORD, "trainer/*/*.tfevents.*")
    return not all(any(folder.glob(name)) for folder in leaving for name in whole)


def _set_aside(study: Path) -> Path:
    (folder := layout.new_earlier_folder(study)).mkdir(parents=True)
    for name in layout.STUDY_FILES:
        if (path := together.path(study, name)).exists():
            shutil.copyfile(path, folder / name)
    return folder


def replace(study: Path, tables: Tables) -> Path | None:
    """Stores a study that has no run folders, in place of whatever was stored there.

    If the earlier tables hold runs that the new ones lack, they are kept, and the folder that has them is returned.
    """
    state = store.state(tables.manifest, [None] * len(tables.manifest.runs))
    contents = _contents(tables, state, stored.parquet(tables.scalars))
    kept_in = _set_aside(study) if _holds_other_runs(study, tables.runs) else None
    _write(study, contents)
    return kept_in


def _holds_other_runs(study: Path, new: pd.DataFrame) -> bool:
    """A run that has only gone on since has neither fewer steps nor a lower best reward."""
    try:
        earlier: pd.DataFrame | None = stored.read_runs(study)
    except Damaged:
        earlier = stored.runs_from_csv(study)
    if earlier is None:
        return False
    keys, grown = ["path", "run", "behavior"], ["steps", "best_reward"]
    both = earlier[keys + grown].merge(new[keys + grown], "left", keys, suffixes=("", "_now"), indicator=True)
    has_shrunk = any((both[name].notna() & ~(both[f"{name}_now"] >= both[name]).fillna(False)).any() for name in grown)
    return has_shrunk or bool((both["_merge"] == "left_only").any())


def preview(study: Path, manifest: store.Manifest) -> Summary:
    """The summary that the study's runs would give under that manifest. It writes nothing."""
    tables = collect(study, manifest, _matched(study, manifest), Kept(study, None, None, None))
    return Summary(manifest, _analysed_runs(tables))


def _analysed_runs(tables: Tables) -> pd.DataFrame:
    runs = common_reward.added(tables.manifest, migrations.upgraded(tables.runs), tables.scalars)
    runs = evaluation.without_self_play_returns(tables.manifest, runs)
    return curves.added(tables.manifest, runs, tables.scalars)


def _contents(tables: Tables, state: str, scalars: bytes | None) -> dict[str, bytes]:
    """`scalars` is that table's file, unless it is lost."""
    runs = _analysed_runs(tables)
    summary = Summary(tables.manifest, runs)
    diagnoses = diagnosis.diagnose(tables.manifest, runs, tables.scalars)
    contents = {layout.RUNS: stored.parquet(runs)} | ({layout.SCALARS: scalars} if scalars else {})
    sizes = {name: len(contents.get(name, b"")) for name in (layout.RUNS, layout.SCALARS)}
    analysis = {"format": FORMAT, "state": state, **findings(summary, tables.losses, diagnoses)}
    return contents | {
        layout.MANIFEST: files.json_text(tables.manifest.model_dump()).encode(),
        layout.RUNS_CSV: stored.csv(runs.drop(columns=schema.NOT_IN_CSV)),
        layout.SUMMARY_CSV: stored.csv(summary.table),
        layout.FINDINGS_CSV: stored.csv(findings_table.of(diagnoses)),
        layout.ANALYSIS: files.json_text(analysis | {"sizes": sizes}).encode(),
    }


def _write(study: Path, contents: dict[str, bytes]) -> None:
    together.write(study, contents)
    (study / PLANNED).unlink(missing_ok=True)
