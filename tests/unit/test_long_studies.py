"""What a long study says on its way: the estimate, the time left, and the ranking so far."""

import pytest

from linux_support import planned, store_runs
from mlagents_bench.execution import estimate, standing
from mlagents_bench.execution.work import work_for
from mlagents_bench.planning.request import Request
from mlagents_bench.study.trainers import amount
from support import rollerball


def seen(step_seconds=0.001, decisions=1):
    behavior = {"name": "RollerBall", "observations": [{"shape": [8]}]}
    return {
        "behaviors": [behavior],
        "pace": {"step_seconds": step_seconds, "decisions": decisions},
        "unit_seconds": 0.002,
    }


def estimated(folder, visit, factors=None, **budget):
    study = rollerball(folder, configurations={"one": factors or {}}, seeds=1, budget=budget)
    return estimate.seconds(planned(study).to_train[0], visit)


def test_the_estimate_follows_the_steps_the_game_and_the_settings_and_keeps_to_the_budget(tmp_path):
    few = estimated(tmp_path, seen(), steps=2000, seconds=5000)
    assert 10 * few < (many := estimated(tmp_path, seen(), steps=100_000, seconds=5000)) < 5000
    assert estimated(tmp_path, seen(step_seconds=0.011), steps=100_000) == pytest.approx(many + 1000)
    assert estimated(tmp_path, seen(decisions=9), {"areas": 9}, steps=100_000) < many / 2
    assert estimated(tmp_path, seen(), {"accelerate": True}, steps=100_000) < many / 2
    assert 60 < estimated(tmp_path, seen(), steps=100_000, seconds=60) < 70
    assert estimated(tmp_path, {"error": "it crashed"}, steps=100) is None


def test_the_estimate_says_how_rough_it_is_and_that_a_goal_cuts_it_short(tmp_path):
    runs = planned(rollerball(tmp_path, seeds=6, budget={"steps": 9000})).to_train
    assert estimate.sentence(runs, [100] * 6) == "study: 6 runs will take roughly 10 min (5 min to 20 min)."
    assert estimate.sentence(runs, [100, None]) is None
    runs = planned(rollerball(tmp_path, seeds=6, budget={"seconds": 110}, goal={"reward": 1})).to_train
    assert estimate.sentence(runs, [100] * 6).endswith("(5 min to 12 min), or less as runs end early.")


def test_the_time_left_goes_by_each_configurations_own_runs(tmp_path):
    study = rollerball(tmp_path, configurations={"slow": {}, "fast": {"areas": 9}}, seeds=3)
    made = planned(study)
    work, _ = work_for(Request(studies=[study], results=tmp_path / "results"), made.to_train, [made])
    steps = work.due("train")
    takes = {name: {"slow": 100, "fast": 10}[step.wildcards["configuration"]] for name, step in steps.items()}
    first, second, third, *later = steps
    assert work.usual_seconds(first, {}) is None
    done = {name: takes[name] for name in (first, second)}
    assert work.usual_seconds(third, done) == (takes[third], sum(takes[name] for name in later))


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({}, "b 2,000 steps/s; c 1,000 steps/s; and a 500 steps/s."),
        ({"goal": {"reward": 1}}, "c 4.00 s, a 8.00 s and b short of the goal."),
    ],
)
def test_the_ranking_so_far_counts_misses_and_no_failure(tmp_path, keys, wanted):
    configurations = {"a": {}, "b": {"areas": 2}, "c": {"areas": 3}, "d": {"areas": 4}}
    outcomes = {"a": {}, "b": {"rate": 2000.0, "outcome": "budget"}, "c": {"rate": 1000.0}, "d": {"outcome": "failed"}}
    study = rollerball(tmp_path, configurations=configurations, seeds=2, **keys)
    made = store_runs(study, lambda spec: outcomes[spec.configuration])
    said = standing.line(tmp_path / "results" / "study", made.manifest)
    assert said == f"study so far, by the medians of 6 runs and with no verdict: {wanted}"


def test_a_setting_that_is_left_out_or_senseless_counts_as_its_algorithms_default():
    odd = {"trainer_type": "plugin", "hyperparameters": {"batch_size": "auto"}, "network_settings": {"num_layers": 0}}
    given = {"hyperparameters": {"batch_size": 10}, "network_settings": {"num_layers": 3}}
    found = [
        (amount(one, "batch_size"), amount(one, "num_layers")) for one in ({}, {"trainer_type": "sac"}, odd, given)
    ]
    assert found == [(1024, 2), (128, 2), (128, 2), (10, 3)]
