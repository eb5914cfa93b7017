"""A stored run is reused under another goal or budget whenever that cannot bias the result."""

import random
import shutil

import pandas as pd
import pytest

from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis import caveats
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.collect import schema
from mlagents_bench.report.tables import rebuild
from support import MATCHING, rollerball, table

USAGE = dict.fromkeys(schema.USAGE, 0) | {"cpu_seconds": 7}


def study(folder, reward=1, steps=8000, **keys):
    asked = {"budget": {"steps": steps}, "seeds": 2} | ({"goal": {"reward": reward}} if reward else {})
    return rollerball(folder, **asked | keys)


def first_misses(spec):
    """Seed 1000 comes to 0.6 in its budget, and seed 2000 to 1 in 4,000 steps."""
    curve = [(2000, 0.2), (4000, 0.4), (6000, 0.6), (8000, 0.5)]
    missed = {"outcome": "budget", "steps": 8000, "curve": curve} if spec.seed == 1000 else {}
    return {"usage": USAGE, "model": "trainer/RollerBall.onnx"} | missed


def rows(folder, made, *columns):
    store.write_manifest(folder / "results", made.manifest)
    rebuild(folder / "results" / "study")
    runs = table(folder)[list(columns)].astype(object)
    return runs.where(runs.notna(), None).to_numpy().tolist()


def test_a_larger_budget_retrains_only_the_misses_where_runs_repeat_exactly(tmp_path):
    before = store_runs(study(tmp_path), first_misses)
    made = planned(study(tmp_path, steps=20_000))
    assert [(run.spec.seed, run.why) for run in made.to_train] == [(1000, "changed: budget.steps")]
    assert made.manifest.runs[1].key != before.manifest.runs[1].key
    assert rows(tmp_path, made, "seed", "seconds_to_goal", "cpu_seconds", "reused") == [[2000, 8, 7, "whole"]]
    assert table(tmp_path).loc[0, "model"].endswith("RollerBall.onnx")


def test_a_lower_goal_takes_the_crossing_and_nothing_of_the_runs_end(tmp_path):
    store_runs(study(tmp_path), first_misses)
    made = planned(study(tmp_path, reward=0.5, evaluation={"episodes": 5}))
    assert not made.to_train and not made.to_evaluate
    assert rows(tmp_path, made, "outcome", "steps_to_goal", "seconds_to_goal", "steps", "best_reward", "reused") == [
        ["reached", 6000, 12, 6000, pytest.approx(0.6), "curve"],
        ["reached", 2000, 4, 2000, 0.5, "curve"],
    ]
    assert table(tmp_path)[["model", "cpu_seconds", "eval_return", *schema.USAGE]].isna().all(axis=None)
    assert pd.read_parquet(tmp_path / "results/study/scalars.parquet")["step"].max() == 6000
    summary = StudyAnalysis.load(tmp_path / "results/study").summary
    assert caveats.Caveat("curve-reused", count=2) in caveats.notes(summary)

    back = planned(study(tmp_path))
    assert rows(tmp_path, back, "outcome", "steps", "cpu_seconds", "reused") == [
        ["budget", 8000, 7, None],
        ["reached", 4000, 7, None],
    ]
    analysis = StudyAnalysis.load(tmp_path / "results/study")
    assert not analysis.conclusions.warnings and not analysis.tables.losses
    assert len(planned(study(tmp_path, reward=0.5), again=True).to_train) == 2


def test_a_smaller_budget_or_a_higher_goal_turns_what_it_can_into_misses(tmp_path):
    store_runs(study(tmp_path), first_misses)
    smaller = planned(study(tmp_path, steps=3000))
    assert rows(tmp_path, smaller, "outcome", "steps", "steps_to_goal") == [
        ["budget", 2000, None],
        ["budget", 3000, None],
    ]
    higher = planned(study(tmp_path, reward=2))
    assert [run.spec.seed for run in higher.to_train] == [2000]
    assert rows(tmp_path, higher, "outcome", "cpu_seconds", "reused") == [["budget", 7, "whole"]]


@pytest.mark.parametrize(
    "change", [{"defaults": {"areas": 2}}, {"goal": {"reward": 0.5, "tag": "Other"}}, {"reward": None, "steps": 3000}]
)
def test_a_run_is_trained_when_no_stored_run_can_stand_in(tmp_path, change):
    store_runs(study(tmp_path), first_misses)
    assert len(planned(study(tmp_path, **{"reward": 0.5} | change)).to_train) == 2


def test_a_crossing_outlives_its_event_files_but_none_is_made_up_without_them(tmp_path):
    store_runs(study(tmp_path), first_misses)
    expected = rows(tmp_path, planned(study(tmp_path, reward=0.5)), "steps_to_goal", "best_reward")
    for folder in (tmp_path / "results").glob("study/runs/*/*/trainer"):
        shutil.rmtree(folder)
    assert rows(tmp_path, planned(study(tmp_path, reward=0.5)), "steps_to_goal", "best_reward") == expected
    assert len(planned(study(tmp_path, reward=0.4)).to_train) == 2


def test_identical_configurations_never_share_a_reused_run(tmp_path):
    store_runs(study(tmp_path), first_misses)
    made = planned(study(tmp_path, reward=0.5, configurations={"twin": {}, "plain": {}}))
    assert [run.spec.configuration for run in made.to_train] == ["twin"] * 2


def due(made):
    return sorted((run.spec.configuration, run.spec.seed) for run in made.to_train)


@pytest.mark.parametrize("change", [{"steps": 20_000}, {"reward": 2}])
@pytest.mark.parametrize("factors", [{"envs": 2}, {"threaded": True}, {"environment": {"build": str(MATCHING)}}])
def test_runs_that_may_not_repeat_are_trained_again_all_together(tmp_path, factors, change):
    keys = {"defaults": factors, "configurations": {"misses": {}, "never-misses": {"areas": 2}}}
    store_runs(study(tmp_path, **keys), lambda spec: first_misses(spec) if spec.configuration == "misses" else {})
    assert len(planned(study(tmp_path, **keys | change)).to_train) == 4
    assert due(planned(study(tmp_path, **keys, reward=0.5))) == []
    assert due(planned(study(tmp_path, **keys))) == []


def test_a_miss_that_was_trained_again_before_an_interruption_does_not_bring_the_others_back(tmp_path):
    store_runs(study(tmp_path, defaults={"envs": 2}), first_misses)
    store_runs(study(tmp_path, defaults={"envs": 2}, steps=20_000, seeds=[1000]))
    assert due(planned(study(tmp_path, defaults={"envs": 2}, steps=20_000))) == [("plain", 2000)]


def test_a_larger_budget_retrains_nothing_where_no_run_missed(tmp_path):
    store_runs(study(tmp_path, defaults={"envs": 2}))
    assert due(planned(study(tmp_path, defaults={"envs": 2}, steps=20_000))) == []


def test_a_run_that_ran_out_of_time_gets_no_second_chance_on_the_clock(tmp_path):
    def slow_first(spec):
        return first_misses(spec) | {"rate": 80.0 if spec.seed == 1000 else 500.0}

    keys = {"goal": {"reward": 1}, "seeds": 2}
    store_runs(rollerball(tmp_path, budget={"seconds": 100}, **keys), slow_first)
    assert due(planned(rollerball(tmp_path, budget={"seconds": 200}, **keys))) == [("plain", 1000), ("plain", 2000)]


def test_a_reused_run_has_the_outcome_that_a_new_one_would(tmp_path):
    generator, reused = random.Random(5), 0

    def trained(curve, reward, hold, steps):
        seen = [(step, value) for step, value in curve if step <= steps]
        for end in range(hold, len(seen) + 1):
            if all(value >= reward for _, value in seen[end - hold : end]):
                return {
                    "outcome": "reached",
                    "curve": seen[:end],
                    "steps": seen[end - 1][0],
                    "to_goal": seen[end - hold][0],
                }
        return {"outcome": "budget", "curve": seen, "steps": steps}

    for number in range(60):
        curve = [(1000 * step, generator.randint(0, 4 + step) / 8) for step in range(1, 11)]
        asked = [
            (generator.choice([0.5, 0.75, 1]), generator.randint(1, 2), generator.choice([4000, 7000, 10_000]))
            for _ in "ab"
        ]
        old, new = ({"goal": {"reward": r, "hold": h}, "budget": {"steps": s}, "seeds": 1} for r, h, s in asked)
        first, fresh = (trained(curve, *one) for one in asked)
        store_runs(rollerball(tmp_path / str(number), **old), lambda _, first=first: first)
        made = planned(rollerball(tmp_path / str(number), **new))
        assert bool(made.to_train) == (fresh["steps"] > first["steps"]), asked
        if not made.to_train:
            reused += 1
            cut = made.manifest.runs[0].cut
            found = (cut.outcome, cut.steps_to_goal) if cut else (first["outcome"], first.get("to_goal"))
            assert found == (fresh["outcome"], fresh.get("to_goal")), asked
    assert 20 < reused < 60
