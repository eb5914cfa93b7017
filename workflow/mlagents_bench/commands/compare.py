"""`mlagents-bench compare`: two results folders side by side. It only reads."""

from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis.comparison import Comparison
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.analysis.tables import fitting
from mlagents_bench.collect import stored
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.report import terminal
from mlagents_bench.store import layout, ownership, together
from mlagents_bench.wording import listing


def _studies(path: Path) -> dict[str, Path]:
    found = [path] if ownership.is_study(path) else store.studies(path)
    tabled = [study for study in found if any(together.path(study, name).exists() for name in layout.TABLES)]
    if not tabled:
        raise bad_input(path, "", "holds no study with tables", "name a results folder, or one study's folder in it.")
    return {study.resolve().name: study for study in tabled}


def compare(a: Path, b: Path) -> None:
    ours, theirs = _studies(a), _studies(b)
    pairs = [(ours[name], theirs[name]) for name in ours if name in theirs]
    if ownership.is_study(a) and ownership.is_study(b):
        pairs = [(a, b)]
    if not pairs:
        cause = f"has {listing(list(ours))}, and {b} has {listing(list(theirs))}"
        raise bad_input(a, "", cause, "to compare studies with different names, name their two folders.")
    out, unread = terminal.console(), []
    for pair in pairs:
        try:
            comparison = Comparison(*map(_summary, pair))
        except store.Damaged as damage:
            unread.append(str(damage))
            continue
        out.print(f"\n{comparison.a.manifest.title}", style="bold", soft_wrap=True)
        out.print(f"A: {pair[0]}\nB: {pair[1]}", soft_wrap=True)
        header, *rows = comparison.table()
        out.print(terminal.table(header, rows))
        out.print("\n" + "\n".join(comparison.findings()), soft_wrap=True)
    paired = {study for pair in pairs for study in pair}
    if alone := [str(study) for study in (*ours.values(), *theirs.values()) if study not in paired]:
        out.print(f"\nOn one side only: {listing(alone)}.", soft_wrap=True)
    if unread:
        raise BadInput("\n".join(unread))


def _summary(study: Path) -> Summary:
    with fitting(study):
        return Summary(store.read_manifest(study), stored.read_runs(study))
