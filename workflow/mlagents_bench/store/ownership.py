"""Tells which files in a results folder mlagents-bench wrote. It never replaces or removes any other file."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from mlagents_bench import files
from mlagents_bench.contract import SPEC
from mlagents_bench.errors import bad_input
from mlagents_bench.store import search, transaction
from mlagents_bench.store.layout import ANALYSIS, BY_TAG_CSV, MANIFEST, OVERALL_CSV, REPORT, STUDY_FILES, slug

# The first key and any one of the others mark a file as ours, even if it is truncated.
MARKS = {MANIFEST: ("format", "published_source", "imported", "since"), ANALYSIS: ("format", "state", "ranking")}
PAGE_STARTS = {
    REPORT.name: '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:;',
    "summary.md": "# ML-Agents training speed\n",
}
OVERALL_HEADER = "configuration,studies,speedup,speedup_low,speedup_high,speedup_bound,"
TABLE_STARTS = {OVERALL_CSV: OVERALL_HEADER, BY_TAG_CSV: f"tag,{OVERALL_HEADER}"}
OVERALL_ANCHOR = REPORT.parent.name  # the folder of the figures over all studies. No study can have this name.
OVERALL_FIGURES = (
    "profile",
    *(f"{figure}-{measure}" for figure in ("speedups", "studies") for measure in ("seconds", "steps", "rate")),
)
FIGURES = (
    *("scaling", "common-reward", "ranking", "speedups", "reward-seconds", "reward-step", "time"),
    *("resources", "final-reward", "evaluation", "win-rate", "actions", "search", "importances", "gains", "signals"),
)
FIGURE_LIST = ".mlagents-bench-figures"


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8", errors="replace")
    return ""


def is_study(folder: Path) -> bool:
    """Whether a folder holds a study. One sign is enough, so a study with a damaged file is still recognised."""
    for name, (first, *others) in MARKS.items():
        text = _text(transaction.path(folder, name))
        if re.search(rf'"{first}":\s*\d', text) and any(f'"{key}":' in text for key in others):
            return True
    return any(folder.glob(f"runs/*/seed*-*/{SPEC}"))


def studies(results: Path) -> list[Path]:
    """Lists the study folders in a results folder."""
    return sorted(folder for folder in results.glob("*/") if os.access(folder, os.X_OK) and is_study(folder))


def figure_names(anchor: str) -> set[str]:
    """Lists every file name that a study's figures can have. `anchor` is the slug of the study's name."""
    names = OVERALL_FIGURES if anchor == OVERALL_ANCHOR else FIGURES
    return {f"figures/{anchor}/{name}.{kind}" for name in names for kind in ("png", "svg")}


def _is_our_page(page: Path) -> bool:
    """Whether a page starts as ours do. A truncated page counts."""
    start = PAGE_STARTS[page.name]
    return page.is_file() and os.access(page, os.R_OK) and start.startswith(_text(page).lstrip()[: len(start)])


def is_our_table(table: Path) -> bool:
    """Whether overall.csv or overall-by-tag.csv has our header. A spreadsheet may have put a byte order mark first."""
    return table.is_file() and _text(table).removeprefix("\ufeff").startswith(TABLE_STARTS[table.name])


def check_table_room(results: Path, names: Iterable[str]) -> None:
    """Raises BadInput if writing those tables of the mean over studies would replace a user's file."""
    _refuse_existing([results / name for name in names if not is_our_table(results / name)])


def our_figures(results: Path, folder: Path) -> set[str]:
    """Lists the figures that mlagents-bench wrote into a report's folder.

    Earlier releases kept no list. Their figures are recognised by name, in the folders of the studies they reported.
    """
    with suppress(OSError, ValueError, TypeError):
        listed = files.read_json(folder / FIGURE_LIST)
        return {name for name in listed if re.fullmatch(r"figures/[\w+-]+/[\w-]+\.(png|svg)", name)}
    page = _text(folder / REPORT.name) if _is_our_page(folder / REPORT.name) else ""
    anchors = re.findall(r'<section id="([\w+-]+)">', page)
    anchors += [slug(study.name) for study in studies(results)]
    return {name for anchor in anchors for name in figure_names(anchor)}


def check_report_room(results: Path, folder: Path, figures: set[str]) -> None:
    """Raises BadInput if writing the report and its `figures` into `folder` would replace a user's file."""
    taken = [folder / name for name in PAGE_STARTS if not _is_our_page(folder / name)]
    if there := {name for name in figures if (folder / name).exists() and (folder / name).stat().st_size}:
        taken += [folder / name for name in sorted(there - our_figures(results, folder))]
    _refuse_existing([*(path for path in (folder, folder / "figures") if not path.is_dir()), *taken])


def check_room(results: Path, names: Collection[str]) -> None:
    """Raises BadInput if writing the named studies or the report would replace a user's file."""
    figures = set[str]()
    for name in names:
        study = results / name
        if not is_study(study):
            _refuse_existing([study / file for file in STUDY_FILES] if study.is_dir() else [study])
        figures |= figure_names(slug(name))
    if len({*names, *(study.name for study in studies(results))}) > 1:
        check_table_room(results, TABLE_STARTS)
        figures |= figure_names(OVERALL_ANCHOR)
    check_report_room(results, results / REPORT.parent, figures)


def check_search_room(study: Path, stem: str) -> None:
    """Raises BadInput if a search would replace a user's file, or a study that was run or imported."""
    signs_of_a_search = (study / "search" / search.STORAGE, study / "search" / "runs", study / search.ACCOUNT)
    if any(path.exists() for path in signs_of_a_search):
        return
    if is_study(study):
        raise bad_input(study, "", "holds a study that no search made", "rename the study file, or use --results.")
    names = (*search.FILES, f"{stem}-{search.BEST}", f"{stem}-{search.BEST_FAST}")
    _refuse_existing([study / name for name in names])


def _refuse_existing(paths: list[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        cause = "was not written by mlagents-bench, and would be replaced"
        raise bad_input(path, "", cause, "move it away, or name another folder with --results.")
