"""What a study says of a PettingZoo environment: its player, its identity, its refusals and its public form."""

import pytest

from linux_support import planned
from mlagents_bench import assets
from mlagents_bench.planning.request import Request
from mlagents_bench.players import gym
from mlagents_bench.publish.settings import PublicSettings
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning.problem import TuningProblem
from mlagents_bench.tuning.recommendation import Recommendation
from refusals import refusal_of
from support import gymnasium as study
from support import matching, write

SPREAD = {"pettingzoo": "mpe2.simple_spread_v3"}


def player_of(study_file):
    return next(iter(planned(study_file).loaded.setups.values())).player


@pytest.mark.parametrize(
    ("source", "behavior", "found", "own_files"),
    [
        ("mpe2.simple_spread_v3", "simple_spread_v3", {"module": "mpe2.simple_spread_v3", "name": None}, []),
        ("pettingzoo.classic.rps_v2:env", "rps_v2", {"module": "pettingzoo.classic.rps_v2", "name": "env"}, []),
        ("classic/go-v5", "go-v5", {"id": "classic/go-v5"}, []),
        ("tag.py", "tag", {"module": "tag", "name": None}, ["rules.py", "tag.py"]),
        ("tag", "tag", {"module": "tag"}, ["rules.py", "tag.py"]),
        ("./tag.py:Tag", "Tag", {"module": "tag", "name": "Tag"}, ["rules.py", "tag.py"]),
    ],
)
def test_each_way_to_name_one(tmp_path, source, behavior, found, own_files):
    write(tmp_path / "tag.py", "import rules\n")
    write(tmp_path / "rules.py", "")
    made = player_of(study(tmp_path, {"pettingzoo": source})).gym
    assert made.scene.items() >= (found | {"scene": "pettingzoo", "behavior": behavior}).items()
    assert sorted(made.files) == own_files


def test_the_trainer_file_decides_on_teams_and_groups_for_each_behavior(tmp_path):
    settings = {"default_settings": {"trainer_type": "poca"}, "behaviors": {"Duel": {"self_play": {}}}}
    scene = player_of(matching(tmp_path, settings=settings, environment=SPREAD | {"teams": [0, ["a", 1]]})).gym.scene
    assert (scene["self_play"], scene["poca"]) == ({"Duel": True, "*": False}, {"Duel": True, "*": True})
    assert scene["teams"] == [["0"], ["a", "1"]]


def test_the_player_changes_with_its_teams_and_its_pins_and_not_with_hyperparameters(tmp_path, monkeypatch):
    configurations = {"a": {}, "b": {"trainer.time_horizon": 5}, "c": {"environment.teams": ["agent_*"]}}
    loaded = planned(study(tmp_path, SPREAD, configurations=configurations)).loaded
    a, b, c = (setup.player.digest for setup in loaded.setups.values())
    assert a == b != c
    assert len({one.factors["environment"] for one in loaded.manifest.configurations}) == 2

    cartpole = player_of(study(tmp_path, {"gymnasium": "CartPole-v1"})).digest
    monkeypatch.setattr(gym, "PETTINGZOO_PINS", assets.PINS / "drawing.txt")
    assert player_of(study(tmp_path, SPREAD)).digest != a
    assert player_of(study(tmp_path, {"gymnasium": "CartPole-v1"})).digest == cartpole


@pytest.mark.parametrize(
    ("environment", "factors", "key"),
    [
        ({"pettingzoo": "simple spread"}, {}, "environment.pettingzoo"),
        ({"pettingzoo": "absent.py"}, {}, "environment.pettingzoo"),
        ({"pettingzoo": "x" * 5000 + "."}, {}, "environment.pettingzoo"),
        (SPREAD | {"gymnasium": "CartPole-v1"}, {}, "environment"),
        ({"gymnasium": "CartPole-v1", "teams": ["a"]}, {}, "environment"),
        (SPREAD | {"teams": []}, {}, "environment.teams"),
        (SPREAD | {"teams": [["a"], []]}, {}, "environment.teams.1"),
        (SPREAD | {"teams": [True]}, {}, "environment.teams.0"),
        (SPREAD | {"behaviors": {"../up": "*"}}, {}, "environment.behaviors.../up"),
        (SPREAD, {"time_scale": 5}, "configurations.a.time_scale"),
    ],
)
def test_refusals(tmp_path, environment, factors, key):
    assert refusal_of(study(tmp_path, environment, configurations={"a": factors})).key.startswith(key)


@pytest.mark.parametrize("source", ["tag.py", "tag", "tag.py:Tag"])
def test_the_study_that_tune_writes_finds_the_same_player(tmp_path, source):
    write(tmp_path / "tag.py", "")
    given = study(tmp_path, {"pettingzoo": source, "teams": ["red_*", "blue_*"]})
    request = Request(studies=[given], results=tmp_path / "results", runtime="docker")
    problem = TuningProblem(yamlfile.read(given), request)
    text = Recommendation(problem, "best.yaml", "tuned", {"areas": 4}).study()
    assert player_of(write(tmp_path / "results" / problem.name / "best.yaml", text)).digest == player_of(given).digest


@pytest.mark.parametrize(
    ("source", "public", "is_own"),
    [
        ("mpe2.simple_spread_v3", "mpe2.simple_spread_v3", False),
        ("classic/go-v5", "classic/go-v5", False),
        ("/home/me/tag.py", "path-1/tag.py", True),
        ("../secret/tag.py:Tag", "path-1/tag.py:Tag", True),
    ],
)
def test_a_folder_is_not_published(source, public, is_own):
    settings = PublicSettings(with_arguments=False)
    made = settings.of({"environment": {"pettingzoo": source, "teams": [["red_*"]]}})
    assert (made["environment"], settings.has_own_game) == ({"pettingzoo": public, "teams": [["red_*"]]}, is_own)
