"""The factor step_cost_ms: its clock, its place in a run's identity, its refusals, and where it is stated."""

import itertools
import runpy

import pytest

from linux_support import planned, store_runs
from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.planning.request import Request
from mlagents_bench.report import player_label
from mlagents_bench.report.section import Section
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning.problem import TuningProblem
from refusals import refusal_of
from support import DQN, gymnasium, matching, rollerball, table
from trained_runs import by_code, conclusions

compute_for = runpy.run_path(str(assets.BUILTIN_PLAYER / "builtin_player" / "step_cost.py"))["compute_for"]


@pytest.mark.parametrize(
    ("gaps", "elapsed"),
    [([1e-6], 0.008), ([1e-6] * 2999 + [0.004], 0.016)],
    ids=["alone", "another process gets 4 ms after each 3"],
)
def test_only_the_time_on_a_core_counts(gaps, elapsed):
    readings = itertools.accumulate(itertools.cycle(gaps))
    compute_for(0.008, lambda: next(readings))
    assert next(readings) == pytest.approx(elapsed, rel=0.02)


def test_it_is_part_of_the_identity_and_of_no_trainer_file_or_evaluation(tmp_path):
    configurations = {"free": {"step_cost_ms": 0}, "costly": {}}
    study = rollerball(tmp_path, defaults={"step_cost_ms": 8}, configurations=configurations, evaluation={})
    free, costly = planned(study).loaded.setups.values()
    (plain,) = planned(rollerball(tmp_path)).loaded.setups.values()
    assert plain.digest == free.digest != costly.digest
    assert costly.identity.factors == {"mode": "player", "step_cost_ms": 8}
    assert (costly.identity.trainer, costly.evaluation) == (free.identity.trainer, free.evaluation)


def test_an_evaluation_during_training_takes_it_off_again(tmp_path):
    keys = {"defaults": DQN | {"step_cost_ms": 8}, "evaluation": {"every": 5}}
    (run,) = planned(gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, **keys)).to_train
    assert run.spec.evaluation.settings["env_settings"]["env_args"] == ["--step-cost-ms", "0"]


@pytest.mark.parametrize(
    ("make", "factors", "key"),
    [
        (matching, {"step_cost_ms": 8}, "step_cost_ms"),
        *((rollerball, {"step_cost_ms": bad}, "step_cost_ms") for bad in (-1, 1001, True, "8ms")),
        (rollerball, {"player_args": ["--step-cost-ms=8"]}, "player_args"),
    ],
)
def test_refusals(tmp_path, make, factors, key):
    assert refusal_of(make(tmp_path, configurations={"a": factors})).key == f"configurations.a.{key}"


def test_tune_keeps_it_and_never_searches_it(tmp_path):
    def problem(**keys):
        study = rollerball(tmp_path, defaults={"step_cost_ms": 8}, goal={"reward": 1}, **keys)
        return TuningProblem(yamlfile.read(study), Request(studies=[study], results=tmp_path / "r", runtime="docker"))

    assert "step_cost_ms" not in problem().search_space(obeys_areas=True, has_camera=False).baseline
    assert problem().configure({"areas": 4})[1].identity.factors["step_cost_ms"] == 8
    with pytest.raises(BadInput) as raised:
        problem(tune={"space": {"step_cost_ms": [0, 8]}})
    assert raised.value.key == "tune.space.step_cost_ms"


@pytest.mark.parametrize("costs", [(8, 8), (8, 0)])
def test_tables_and_figures_state_it_and_no_command_has_it(tmp_path, costs):
    configurations = {"a": {"step_cost_ms": costs[0]}, "b": {"step_cost_ms": costs[1], "areas": 2}}
    store_runs(rollerball(tmp_path, configurations=configurations, seeds=1))
    assert ("step-costs-differ" in by_code(conclusions(tmp_path)["warnings"])) == (costs == (8, 0))
    for name in ("runs", "summary"):
        assert tuple(table(tmp_path, name).sort_values("configuration")["step_cost_ms"]) == costs
    section = Section(tmp_path / "results" / "study")
    stated = player_label.step_cost(section.manifest)
    assert "8 ms" in stated
    labelled = [section.player_label, section.text.notes[-1], *(one.title for one in section.figures.values())]
    assert all(stated in text for text in labelled)
    (way,) = section.how_to_train
    assert "cost" not in str(way)
