"""What `tune` concludes from its confirmation."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from linux_support import store_runs
from mlagents_bench import files, store
from mlagents_bench.contract import as_json
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning import holding
from mlagents_bench.tuning.log import Confirmation, Extent
from mlagents_bench.tuning.seeds import summarised
from mlagents_bench.tuning.subject import Subject
from mlagents_bench.tuning.verdict import judge, judge_fast, together
from support import rollerball, table

AREAS = {"areas": 9}
MISS = {"outcome": "budget", "steps": 8000, "rate": 100}


def judged(folder, outcome, tuned_return=1.0, seconds=None, blocks=6, changes=AREAS, fast=None, seeds=None):
    """With a relative results folder, as users have it."""
    study = rollerball(folder, goal={"reward": 1}, budget={"steps": 8000})
    request = Request(studies=[study], results=Path("results"), runtime="docker")
    asked = Confirmation(changes, 1000, seconds, {"episodes": 2}, blocks, 0, 1800, fast)
    plan = plan_study(Subject(yamlfile.read(study), request).loaded(asked, Extent(blocks, seeds or blocks)), request)
    store_runs(study, outcome, made=plan)
    for play in plan.to_evaluate:
        assert play.attempt.folder.is_absolute()  # or a job, in its own folder, would not find the model
        returns = [tuned_return if play.setup.configuration == "tuned" else 1.0] * 2
        played = {"returns": returns, "lengths": [9, 9], "cut": 0, "discrete": [], "continuous": []}
        path = play.attempt.evaluation_folder(files.digest(as_json(play.asked))) / store.EVALUATION
        files.write_json(path, {"format": 1, "behaviors": {"RollerBall": played}})
    search = SimpleNamespace(bar=lambda baseline: holding.bar(baseline, 1, 0))
    stock, ours = (one(summarised(folder / "results", plan.manifest), search) for one in (judge, judge_fast))
    return ours.recommended if fast else stock.recommended, together(stock, ours)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def faster_by(gain):
    return lambda spec: {"rate": 100 * (gain if spec.configuration == "tuned" else 1), "steps": 4000 + spec.seed // 10}


def test_a_clear_gain_is_recommended(tmp_path):
    recommended, answer = judged(tmp_path, faster_by(4))
    assert recommended and "On 6 seeds that the search never saw, tuned is 4.00× as fast as plain" in answer


def test_the_winner_may_have_more_seeds_than_the_baseline(tmp_path):
    def outcome(spec):
        return MISS if (spec.configuration, spec.seed) == ("plain", 1000) else faster_by(4)(spec)

    recommended, answer = judged(tmp_path, outcome, seeds=8)
    assert recommended and "On 8 seeds that the search never saw (6 of them for plain), tuned is" in answer
    assert "open" not in answer and "at least" not in answer
    assert table(tmp_path, "summary", "study-tuned")[["runs", "reached"]].to_numpy().tolist() == [[6, 5], [8, 8]]


@pytest.mark.parametrize(
    ("gain", "tuned_return", "blocks", "said"),
    [
        (1, 1, 6, "which is not clearly faster"),
        (4, 0.5, 6, "its models' return is 0.50, where 0.85 is asked"),
        (4, 1, 3, "3 seeds that the search never saw are too few"),
    ],
)
def test_otherwise_nothing_changes(tmp_path, gain, tuned_return, blocks, said):
    recommended, answer = judged(tmp_path, faster_by(gain), tuned_return, blocks=blocks)
    assert not recommended and said in answer and "Change nothing." in answer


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

    recommended, answer = judged(tmp_path, outcome, seconds=seconds)
    assert recommended and "tuned is at least 8.00× as fast as plain, with 95% confidence" in answer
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

    recommended, answer = judged(tmp_path, outcome, changes=changes, fast=changes | {"accelerate": True})
    assert (recommended, said in answer) == (gain > 1, True), answer
