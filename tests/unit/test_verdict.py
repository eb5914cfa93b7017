"""What `tune` concludes from its confirmation."""

from pathlib import Path

import pytest

from linux_support import store_evaluations, store_runs
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning.evaluation_gate import Gate
from mlagents_bench.tuning.log import Confirmation, Extent
from mlagents_bench.tuning.seeds import summarised
from mlagents_bench.tuning.subject import Subject
from mlagents_bench.tuning.verdict import Evidence, episode_returns, judge, judge_fast, together
from support import rollerball, table

AREAS = {"areas": 9}
MISS = {"outcome": "budget", "steps": 8000, "rate": 100}


def judged(folder, outcome, returns=(1.0,) * 20, seconds=None, blocks=6, changes=AREAS, fast=None, seeds=None, goal=1):
    """The code and the whole answer. `returns` are those of tuned. The results folder is relative, as users have it."""
    study = rollerball(folder, budget={"steps": 8000}, **({"goal": {"reward": goal}} if goal else {}))
    request = Request(studies=[study], results=Path("results"), runtime="docker")
    asked = Confirmation(changes, 1000, seconds, {"episodes": 20}, blocks, 0, 1800, fast)
    loaded = Subject(yamlfile.read(study), request).loaded(asked, Extent(blocks, seeds or blocks))
    plan = store_runs(study, outcome, made=plan_study(loaded, request))
    assert all(play.attempt.folder.is_absolute() for play in plan.to_evaluate)  # or a job would not find the model
    store_evaluations(plan, lambda spec: list(returns) if spec.configuration == "tuned" else [1.0] * 20)
    plan = plan_study(loaded, request)
    summary = summarised(folder / "results", plan.manifest)
    evidence = Evidence(summary, episode_returns(plan, summary), Gate(goal, 0) if goal else None)
    stock, ours = judge(evidence, asked), judge_fast(evidence, asked, bool(fast))
    return (ours if fast else stock).code, together(stock, ours)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def faster_by(gain):
    return lambda spec: {"rate": 100 * (gain if spec.configuration == "tuned" else 1), "steps": 4000 + spec.seed // 10}


def test_a_clear_gain_is_recommended(tmp_path):
    code, answer = judged(tmp_path, faster_by(4))
    assert code == "recommended" and "On 6 seeds that the search never saw, tuned is 4.00× as fast as plain" in answer


def test_the_winner_may_have_more_seeds_than_the_baseline(tmp_path):
    def outcome(spec):
        return MISS if (spec.configuration, spec.seed) == ("plain", 1000) else faster_by(4)(spec)

    code, answer = judged(tmp_path, outcome, seeds=8)
    assert code == "recommended" and "On 8 seeds that the search never saw (6 of them for plain), tuned is" in answer
    assert "open" not in answer and "at least" not in answer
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


@pytest.mark.parametrize(
    ("seconds", "fix"),
    [
        (None, "try budget: {steps: 16000}; or try --time 60m, for more seeds."),
        (80, "try --time 60m, which leaves room for budget: {steps: 16000, seconds: 160}."),
    ],
)
def test_a_baseline_that_misses_gives_a_lower_bound_and_what_would_close_it(tmp_path, seconds, fix):
    def outcome(spec):
        return MISS if spec.configuration == "plain" else {"rate": 400, "steps": 4000}

    code, answer = judged(tmp_path, outcome, seconds=seconds)
    assert code == "recommended" and "tuned is at least 8.00× as fast as plain, with 95% confidence" in answer
    assert answer.endswith(f"because plain missed the goal in 6 of 6 runs. To close it, {fix}")


@pytest.mark.parametrize(
    ("changes", "gain", "said"),
    [
        (AREAS, 8, "evaluation. With mlagents-fast, tuned-fast is 8.00× as fast as plain"),
        ({}, 3, "nothing faster than plain. Change no setting. With mlagents-fast, tuned-fast is 3.00× as fast"),
        ({}, 1, "which is not clearly faster. Stay with mlagents-learn."),
    ],
)
def test_the_accelerator_has_a_verdict_of_its_own(tmp_path, changes, gain, said):
    def outcome(spec):
        return {
            "rate": 100 * (gain if spec.accelerator else 4 if spec.configuration == "tuned" else 1),
            "steps": 4000 + spec.seed // 10,
        }

    code, answer = judged(tmp_path, outcome, changes=changes, fast=changes | {"accelerate": True})
    assert (code == "recommended", said in answer) == (gain > 1, True), answer
