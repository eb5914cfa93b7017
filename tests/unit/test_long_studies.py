"""What a long study says on its way: the estimate, the time left, and the ranking so far."""

import math
from dataclasses import replace

import pytest

from linux_support import planned, store_runs
from mlagents_bench.contract import Budget
from mlagents_bench.execution import estimate, interim_ranking, time_left
from mlagents_bench.execution.progress import Progress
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


@pytest.mark.parametrize(
    ("budget", "cap", "limit"),
    [({"seconds": 100}, None, 100), ({"seconds": 100}, 60, 60), ({"seconds": 100}, 110, 100), ({"steps": 900}, 60, 60)],
)
def test_the_line_of_progress_gives_the_time_at_which_the_run_is_stopped(tmp_path, capsys, budget, cap, limit):
    [run] = planned(rollerball(tmp_path, configurations={"one": {}}, seeds=1, budget=budget)).to_train
    run = replace(run, spec=replace(run.spec, cap=cap and Budget(seconds=cap)))
    message = {"step": 500, "seconds": 20, "episodes": 9, "reward": 0.5, "tag": "Self-play/ELO", "warnings": []}
    Progress(run, "run 1", redraw=False).update(message)
    assert f"  20 s of {limit} s  " in capsys.readouterr().out


def test_the_time_left_goes_by_each_configurations_own_runs(tmp_path):
    study = rollerball(tmp_path, configurations={"slow": {}, "fast": {"areas": 9}}, seeds=3)
    runs = planned(study).to_train
    takes = [{"slow": 100, "fast": 10}[run.spec.configuration] for run in runs]
    time_left.write_queue(tmp_path, runs)
    assert time_left.queue_at(tmp_path, 0) == (0, 5, None, None)
    for position in (0, 1):
        time_left.record_duration(tmp_path, position, takes[position])
    assert time_left.queue_at(tmp_path, 2) == (2, 3, takes[2], sum(takes[3:]))


@pytest.mark.parametrize(
    ("keys", "wanted", "best"),
    [({}, {"a": 500, "b": 2000, "c": 1000}, "b"), ({"goal": {"reward": 1}}, {"a": 8, "b": math.inf, "c": 4}, "c")],
)
def test_the_ranking_so_far_counts_misses_and_no_failure(tmp_path, capsys, keys, wanted, best):
    configurations = {"a": {}, "b": {"areas": 2}, "c": {"areas": 3}, "d": {"areas": 4}}
    outcomes = {"a": {}, "b": {"rate": 2000.0, "outcome": "budget"}, "c": {"rate": 1000.0}, "d": {"outcome": "failed"}}
    study = rollerball(tmp_path, configurations=configurations, seeds=2, **keys)
    made, folder = store_runs(study, lambda spec: outcomes[spec.configuration]), tmp_path / "results" / "study"
    assert interim_ranking.values_so_far(folder, made.manifest) == {name: [wanted[name]] * 2 for name in wanted}
    interim_ranking.show(folder)
    assert f": {best} " in capsys.readouterr().out


def test_a_setting_that_is_left_out_or_senseless_counts_as_its_algorithms_default():
    odd = {"trainer_type": "plugin", "hyperparameters": {"batch_size": "auto"}, "network_settings": {"num_layers": 0}}
    given = {"hyperparameters": {"batch_size": 10}, "network_settings": {"num_layers": 3}}
    found = [
        (amount(one, "batch_size"), amount(one, "num_layers")) for one in ({}, {"trainer_type": "sac"}, odd, given)
    ]
    assert found == [(1024, 2), (128, 2), (128, 2), (10, 3)]
