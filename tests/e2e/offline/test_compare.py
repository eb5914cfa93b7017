"""`compare`, on stored runs whose truth is known."""

import pytest

from linux_support import store_runs
from mlagents_bench.analysis.comparison import compare_studies
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.report.tables import rebuild
from support import HOST, TESTS, cli, portable_cli, rollerball

THREE = {"a": {}, "b": {"areas": 9}, "c": {"envs": 2}}


def side(folder, name, steps, rate=500, host=HOST, **keys):
    def outcome(spec):
        return {"steps": steps[spec.configuration] + spec.seed // 10, "rate": rate, "host": host}

    store_runs(rollerball(folder / name, **{"configurations": THREE, "goal": {"reward": 1}} | keys), outcome)
    rebuild(folder / name / "results" / "study")
    return folder / name / "results"


def compared(a, b):
    return compare_studies(*(StudyAnalysis.load(results / "study").summary for results in (a, b)))


def test_another_host_with_the_same_steps_agrees_and_nothing_is_written(tmp_path):
    steps = {"a": 9000, "b": 3000, "c": 9000}
    ours, theirs = side(tmp_path, "ours", steps), side(tmp_path, "theirs", steps, 100, HOST | {"label": "Slow CPU"})
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    output = portable_cli(tmp_path, "compare", ours, theirs)
    found = compared(ours, theirs)
    assert found.steps_changes == dict.fromkeys(THREE, "identical")
    assert found.agreement == {"same-order": [("b", "a"), ("b", "c")], "clear-on-neither": [("a", "c")]}
    assert list(found.platform_changes) == ["host"] and not found.speedups
    row = next(line for line in output.splitlines() if line.startswith("b "))
    assert "6.70 (6.20 to 7.20)" in row and "33.5 (31.0 to 36.0)" in row  # each side's own six runs
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_before_and_after_a_change(tmp_path):
    before = side(tmp_path, "before", {"a": 9000, "b": 3000, "c": 6000})
    after = side(tmp_path, "after", {"a": 9050, "b": 20_000, "c": 2000}, configurations=THREE | {"c": {"envs": 4}})
    output = cli(tmp_path, "compare", before / "study", after / "study")
    found = compared(before, after)
    assert found.steps_changes == {"a": "no-clear-difference", "b": "slower", "c": "faster"}
    assert (found.agreement["opposed"], found.changed_settings) == ([("b", "c"), ("b", "a")], ["c"])
    assert found.speedups["c"].value == pytest.approx(2.7, abs=0.01)
    assert "c in B over A: 2.70× " in output and "Opposed: b against c and b against a." in output


@pytest.mark.parametrize(
    ("keys", "same_question", "steps_changes"),
    [({"goal": {"reward": 0.5}}, False, set()), ({"seeds": [7000, 8000]}, True, {"too-few-seeds"})],
)
def test_what_cannot_be_compared(tmp_path, keys, same_question, steps_changes):
    steps = {"a": 9000, "b": 3000, "c": 6000}
    a, b = side(tmp_path, "a", steps), side(tmp_path, "b", steps, **keys)
    found = compared(a, b)
    assert (found.same_question, set(found.steps_changes.values())) == (same_question, steps_changes)
    cli(tmp_path, "compare", a, b)


def test_bad_folders_and_results_of_an_earlier_release(tmp_path):
    stored = TESTS / "stored"
    assert "absent" in cli(tmp_path, "compare", stored, "absent", status=2)
    cli(tmp_path, "compare", stored, side(tmp_path, "a", dict.fromkeys(THREE, 4)), status=2)
    assert "in B over A: 1.00×" in cli(tmp_path, "compare", stored, stored)
