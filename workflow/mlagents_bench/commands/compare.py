"""`mlagents-bench compare`: shows two results folders side by side. It writes nothing."""

from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis.comparison import compare_studies
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.report import tables, terminal
from mlagents_bench.report.comparison import comparison_lines, comparison_table
from mlagents_bench.store import ownership
from mlagents_bench.wording import listing


def compare(a: Path, b: Path) -> None:
    """Compares the studies of the same name in two results folders, or two studies' own folders."""
    in_a = _studies(a)
    in_b = _studies(b)
    pairs = [(in_a[name], in_b[name]) for name in in_a if name in in_b]
    if ownership.is_study(a) and ownership.is_study(b):
        pairs = [(a, b)]
    if not pairs:
        cause = f"has {listing(list(in_a))}, and {b} has {listing(list(in_b))}"
        raise bad_input(a, "", cause, "to compare studies with different names, name their two folders.")
    errors = []
    for pair in pairs:
        try:
            _print_comparison(*pair)
        except store.Damaged as damage:
            errors.append(str(damage))
    paired = {study for pair in pairs for study in pair}
    if alone := [str(study) for study in (*in_a.values(), *in_b.values()) if study not in paired]:
        terminal.console().print(f"\nOn one side only: {listing(alone)}.", soft_wrap=True)
    if errors:
        raise BadInput("\n".join(errors))


def _studies(path: Path) -> dict[str, Path]:
    found = [path] if ownership.is_study(path) else store.studies(path)
    by_name = {study.resolve().name: study for study in found if tables.has_any_table(study)}
    if not by_name:
        raise bad_input(path, "", "holds no study with tables", "name a results folder, or one study's folder in it.")
    return by_name


def _print_comparison(folder_a: Path, folder_b: Path) -> None:
    a = StudyAnalysis.load(folder_a).summary
    b = StudyAnalysis.load(folder_b).summary
    out = terminal.console()
    out.print(f"\n{a.manifest.title}", style="bold", soft_wrap=True)
    out.print(f"A: {folder_a}\nB: {folder_b}", soft_wrap=True)
    header, *rows = comparison_table(a, b)
    out.print(terminal.table(header, rows))
    out.print("\n" + "\n".join(comparison_lines(a, b, compare_studies(a, b))), soft_wrap=True)
