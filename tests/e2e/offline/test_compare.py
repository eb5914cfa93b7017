"""`compare`, on stored runs whose truth is known."""

import pytest

from linux_support import store_runs
from mlagents_bench.analysis.tables import rebuild
from support import HOST, TESTS, cli, portable_cli, rollerball

THREE = {"a": {}, "b": {"areas": 9}, "c": {"envs": 2}}


def side(folder, name, steps, rate=500, host=HOST, **keys):
    def outcome(spec):
        return {"steps": steps[spec.configuration] + spec.seed // 10, "rate": rate, "host": host}

    store_runs(rollerball(folder / name, **{"configurations": THREE, "goal": {"reward": 1}} | keys), outcome)
    rebuild(folder / name / "results" / "study")
    return folder / name / "results"


def test_another_host_with_the_same_steps_agrees_and_nothing_is_written(tmp_path):
    steps = {"a": 9000, "b": 3000, "c": 9000}
    ours, theirs = side(tmp_path, "ours", steps), side(tmp_path, "theirs", steps, 100, HOST | {"label": "Slow CPU"})
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    output = portable_cli(tmp_path, "compare", ours, theirs)
    assert "Steps to the goal are identical for every shared seed: b, a and c." in output
    assert "agree wherever both are clear. Of 3 pairs of configurations, 2 clearly in the same order, 0" in output
    assert "The host differs" in output and "in B over A" not in output
    row = next(line for line in output.splitlines() if line.startswith("b "))
    assert "6.70 (6.20 to 7.20)" in row and "33.5 (31.0 to 36.0)" in row  # each side's own six runs
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_before_and_after_a_change(tmp_path):
    before = side(tmp_path, "before", {"a": 9000, "b": 3000, "c": 6000})
    after = side(tmp_path, "after", {"a": 9050, "b": 20_000, "c": 2000}, configurations=THREE | {"c": {"envs": 4}})
    output = cli(tmp_path, "compare", before / "study", after / "study")
    for words in ("clearly more in B: b.", "clearly fewer in B: c.", "no clear difference: a.", "rankings disagree"):
        assert words in output
    assert "Opposed: b against c and b against a." in output
    assert "c in B over A: 2.70× " in output and "The settings differ in c." in output


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"goal": {"reward": 0.5}}, "cannot be compared"), ({"seeds": [7000, 8000]}, "too few seeds to compare")],
)
def test_what_cannot_be_compared(tmp_path, keys, words):
    steps = {"a": 9000, "b": 3000, "c": 6000}
    assert words in cli(tmp_path, "compare", side(tmp_path, "a", steps), side(tmp_path, "b", steps, **keys))


def test_bad_folders_and_results_of_an_earlier_release(tmp_path):
    (stored,) = {path.parents[1] for path in (TESTS / "stored").rglob("runs.parquet")}
    assert "holds no study" in cli(tmp_path, "compare", stored, "absent", status=2)
    assert "name their two folders" in cli(
        tmp_path, "compare", stored, side(tmp_path, "a", dict.fromkeys(THREE, 4)), status=2
    )
    assert "in B over A: 1.00×" in cli(tmp_path, "compare", stored, stored)
