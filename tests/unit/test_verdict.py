"""What `tune` concludes from its confirmation."""

import math
from pathlib import Path

import pytest

from linux_support import store_evaluations, store_runs
from mlagents_bench.analysis.evaluation_gate import Gate
from mlagents_bench.analysis.search_verdict import Evidence, judge_fast, judge_stock
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.report import search_text
from mlagents_bench.store.search_state import ConfirmationPlan
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning.auto_seeds import summarise
from mlagents_bench.tuning.conclusion import episode_returns
from mlagents_bench.tuning.problem import TuningProblem
from mlagents_bench.tuning.trials import SeedCounts
from support import rollerball, table

AREAS = {"areas": 9}
MISS = {"outcome": "budget", "steps": 8000, "rate": 100}


def judged(folder, outcome, returns=(1.0,) * 20, seconds=None, blocks=6, changes=AREAS, fast=None, seeds=None, goal=1):
    """The code and the whole answer. `returns` are those of tuned. The results folder is relative, as users have it."""
    study = rollerball(folder, budget={"steps": 8000}, **({"goal": {"reward": goal}} if goal else {}))
    request = Request(studies=[study], results=Path("results"), runtime="docker")
    plan = ConfirmationPlan(changes=changes, fast=fast, first_seed=1000, seconds=seconds, total_time=1800)
    plan.evaluation = {"episodes": 20}
    loaded = TuningProblem(yamlfile.read(study), request).confirmation_study(plan, SeedCounts(blocks, seeds or blocks))
    made = store_runs(study, outcome, made=plan_study(loaded, request))
    assert all(play.attempt.folder.is_absolute() for play in made.to_evaluate)  # or a job would not find the model
    store_evaluations(made, lambda spec: list(returns) if spec.configuration == "tuned" else [1.0] * 20)
    made = plan_study(loaded, request)
    summary = summarise(folder / "results", made.manifest)
    evidence = Evidence(summary, episode_returns(made, summary), Gate(goal, 0) if goal else None)
    stock, ours = judge_stock(evidence, plan), judge_fast(evidence, plan, bool(fast))
    return (ours if fast else stock).code, search_text.answer(summary, plan, stock, ours, None)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def faster_by(gain):
    return lambda spec: {"rate": 100 * (gain if spec.configuration == "tuned" else 1), "steps": 4000 + spec.seed // 10}


def test_a_clear_gain_is_recommended(tmp_path):
    code, answer = judged(tmp_path, faster_by(4))
    assert code == "recommended" and "On 6 held-out seeds, tuned is 4.00× as fast as plain" in answer


def test_the_winner_may_have_more_seeds_than_the_baseline(tmp_path):
    def outcome(spec):
        return MISS if (spec.configuration, spec.seed) == ("plain", 1000) else faster_by(4)(spec)

    assert judged(tmp_path, outcome, seeds=8)[0] == "recommended"
    assert 4 < table(tmp_path, "summary", "study-tuned").loc[1, "speedup_high"] < math.inf
    assert table(tmp_path, "summary", "study-tuned")[["runs", "reached"]].to_numpy().tolist() == [[6, 5], [8, 8]]


@pytest.mark.parametrize(
    ("gain", "returns", "blocks", "expected"),
    [
        (1, [1] * 20, 6, "not-faster"),
        (4, [0.5] * 20, 6, "models-below-bar"),
        (4, [1] * 17 + [0] * 2, 6, "models-not-shown"),
        (4, [1], 6, "models-not-shown"),
        (4, [float("nan")] * 20, 6, "models-not-shown"),
        (4, [1] * 20, 3, "too-few-seeds"),
    ],
)
def test_otherwise_nothing_changes(tmp_path, gain, returns, blocks, expected):
    code, answer = judged(tmp_path, faster_by(gain), returns, blocks=blocks)
    assert code == expected and "Change nothing." in answer


@pytest.mark.parametrize(("cycles", "expected"), [(2, "too-few-cycles"), (3, "recommended")])
def test_a_gain_in_rate_needs_three_whole_update_cycles(tmp_path, cycles, expected):
    assert judged(tmp_path, lambda spec: faster_by(4)(spec) | {"cycles": cycles}, goal=None)[0] == expected


@pytest.mark.parametrize(("seconds", "budget"), [(None, "{steps: 16000}"), (80, "{steps: 16000, seconds: 160}")])
def test_a_baseline_that_misses_gives_a_lower_bound_and_what_would_close_it(tmp_path, seconds, budget):
    def outcome(spec):
        return MISS if spec.configuration == "plain" else {"rate": 400, "steps": 4000}

    code, answer = judged(tmp_path, outcome, seconds=seconds)
    assert code == "recommended" and "at least 8.00×" in answer
    assert f"budget: {budget}" in answer


@pytest.mark.parametrize(
    ("changes", "gain", "expected"), [(AREAS, 8, "recommended"), ({}, 3, "recommended"), ({}, 1, "not-faster")]
)
def test_the_accelerator_has_a_verdict_of_its_own(tmp_path, changes, gain, expected):
    def outcome(spec):
        return {
            "rate": 100 * (gain if spec.accelerator else 4 if spec.configuration == "tuned" else 1),
            "steps": 4000 + spec.seed // 10,
        }

    code, answer = judged(tmp_path, outcome, changes=changes, fast=changes | {"accelerate": True})
    assert code == expected and f"{gain}.00×" in answer
