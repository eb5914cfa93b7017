"""What a study's evaluation is allowed to say of how the models play."""

import shutil

import pytest

from linux_support import store_evaluations, store_runs
from mlagents_bench import store
from mlagents_bench.analysis import quality
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.collect import stored
from mlagents_bench.report import write_report
from mlagents_bench.report.tables import rebuild
from support import rollerball, table

RETURNS = ["eval_return", "eval_return_low", "eval_return_high"]


def evaluated(folder, returns, **keys):
    study = rollerball(folder, configurations={"slow": {}, "fast": {"areas": 9}}, evaluation={"episodes": 3}, **keys)
    store_evaluations(store_runs(study, lambda spec: {"rate": 100 if spec.configuration == "slow" else 300}), returns)
    rebuild(results := folder / "results" / "study")
    return StudyAnalysis.load(results).summary


@pytest.mark.parametrize(
    ("gap", "noise", "seeds", "code"),
    [
        (0, 0, 6, "no-worse"),
        (0, 0, 3, "too-few-seeds"),
        (2, 0.1, 6, "better"),
        (-2, 0.1, 6, "worse"),
        (-2, 10, 6, "not-shown"),
    ],
)
def test_no_worse_needs_a_lower_bound(tmp_path, gap, noise, seeds, code):
    def returns(spec):
        return [10 + noise * spec.seed / 1000 + (gap if spec.configuration == "fast" else 0)] * 3

    assert quality.compare_play(evaluated(tmp_path, returns, seeds=seeds)).code == code


def test_under_self_play_no_table_holds_a_return_and_a_requirement_gains_nothing_from_one(tmp_path):
    keys = {"defaults": {"trainer.self_play": {"window": 5}}, "require": {"reward": 5, "steps": 4000}}
    summary = evaluated(tmp_path, lambda spec: [7.0] * 3, **keys)
    for name in ("runs", "summary"):
        assert table(tmp_path, name)[RETURNS].isna().all(axis=None)
    assert (table(tmp_path)["eval_episode_length"] == 9).all()
    assert quality.compare_play(summary).code == "self-play"
    assert [result.passed for result in quality.check_requirement(summary)] == [False, False]
    write_report(tmp_path / "results")
    assert "<h3>Evaluation</h3>" not in (tmp_path / "results" / store.REPORT).read_text()
    assert not list((tmp_path / "results").rglob("evaluation.png"))


def test_tables_that_were_stored_with_a_self_play_return_lose_it_even_without_their_runs(tmp_path):
    evaluated(tmp_path, lambda spec: [0.0] * 3, defaults={"trainer.self_play": {"window": 5}})
    study = tmp_path / "results" / "study"
    (study / "runs.parquet").write_bytes(stored.parquet(stored.read_collected_runs(study).assign(eval_return=0.0)))
    shutil.rmtree(study / "runs")
    rebuild(study)
    assert len(table(tmp_path)) == 12 and table(tmp_path)[RETURNS].isna().all(axis=None)
