"""`mlagents-bench compare`: shows two results folders side by side, and can gate on them. It writes no file."""

import io
import math
import sys
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis import ci_gate
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.report import gate_text, tables
from mlagents_bench.report.comparison_output import ComparisonOutput, Side, StudyPair
from mlagents_bench.store import ownership
from mlagents_bench.wording import listing


def compare(a: Path, b: Path, fail_below: float | None = None, as_json: bool = False, markdown: bool = False) -> bool:
    """Compares the studies of the same name in two results folders, or two studies' own folders.

    Returns False if B fails the gate that `fail_below` asks for. Raises BadInput if that gate cannot judge them.
    """
    if fail_below is not None and not 0 < fail_below < math.inf:
        raise bad_input("--fail-below", "", "must be a ratio above 0", "give one such as 0.9.")
    if as_json and markdown:
        raise bad_input("--json", "", "cannot be combined with --markdown", "run compare once for each.")
    folders, alone = _pair_studies(a, b)
    if fail_below:
        _check_ended(a, b, folders, alone)

    sides = []
    errors = []
    for folder_a, folder_b in folders:
        try:
            sides.append((Side.load(folder_a), Side.load(folder_b)))
        except store.Damaged as damage:
            if fail_below or as_json or markdown:  # a program would take a part for the whole
                raise
            errors.append(str(damage))
    gate = ci_gate.judge([(ours.summary, theirs.summary) for ours, theirs in sides], fail_below) if fail_below else None
    pairs = [StudyPair(*pair, gate.checks[index] if gate else {}, fail_below) for index, pair in enumerate(sides)]
    _print(ComparisonOutput(pairs, alone, gate), as_json, markdown)
    if errors:
        raise BadInput("\n".join(errors))
    if gate and gate.status == "not-comparable":
        raise bad_input(b, "--fail-below", f"cannot be judged against {a}", gate_text.fix(gate))
    return not gate or gate.status == "passed"


def _print(output: ComparisonOutput, as_json: bool, markdown: bool) -> None:
    if as_json:
        print(output.json())
    elif markdown:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # Windows would write a redirected stream in its code page
        print(output.markdown(), end="")
    else:
        output.show()


def _pair_studies(a: Path, b: Path) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """Returns the folders of each study that both sides have, and those of the others."""
    in_a = _studies(a)
    in_b = _studies(b)
    pairs = [(in_a[name], in_b[name]) for name in in_a if name in in_b]
    if ownership.is_study(a) and ownership.is_study(b):
        pairs = [(a, b)]
    if not pairs:
        cause = f"has {listing(list(in_a))}, and {b} has {listing(list(in_b))}"
        raise bad_input(a, "", cause, "to compare studies with different names, name their two folders.")
    paired = {study for pair in pairs for study in pair}
    return pairs, [study for study in (*in_a.values(), *in_b.values()) if study not in paired]


def _studies(path: Path) -> dict[str, Path]:
    found = [path] if ownership.is_study(path) else store.studies(path)
    by_name = {study.resolve().name: study for study in found if tables.has_any_table(study)}
    if not by_name:
        raise bad_input(path, "", "holds no study with tables", "name a results folder, or one study's folder in it.")
    return by_name


def _check_ended(a: Path, b: Path, pairs: list[tuple[Path, Path]], alone: list[Path]) -> None:
    """Refuses a study whose last command did not write its tables. The gate would skip it, or judge an older build."""
    begun = [side / study.name for side in (a, b) for study in alone]
    for study in (*(study for pair in pairs for study in pair), *filter(ownership.is_study, begun)):
        if not tables.has_any_table(study) or store.wanted_manifest(study) != store.read_manifest(study):
            raise bad_input(study, "", "is still training, or was stopped", "run the study to its end.")
