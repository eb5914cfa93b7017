"""The report advises only what can be done."""

import pytest

from mlagents_bench import store
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.collect.schema import SPLIT
from mlagents_bench.report import advice
from support import TESTS

PPO, DQN = store.read_manifest(TESTS / "stored" / "cartpole").configurations


def changed(configuration, **factors):
    return configuration.model_copy(update={"factors": configuration.factors | factors})


@pytest.mark.parametrize("configuration", [PPO, DQN])
def test_what_mlagents_learn_cannot_run_gets_a_studys_line_and_no_command(configuration):
    recipe = advice.recipe(changed(configuration, areas=5, smt=False), Arm([]))
    assert recipe.command is None
    assert recipe.remarks[0].endswith('defaults: {"areas": 5, "smt": false}')
    assert "hyperparameters:" in recipe.yaml


def test_a_scene_gets_the_command():
    recipe = advice.recipe(changed(PPO, environment="rollerball", areas=5), Arm([]))
    assert recipe.command == "mlagents-learn trainer.yaml --env=YOUR_BUILD --num-areas=5 --no-graphics"


@pytest.mark.parametrize(
    ("configuration", "part", "remedies"),
    [
        (PPO, "environment", "more areas, or more players while cores are free"),
        (changed(PPO, mode="editor", graphics=True), "environment", "more areas, or no graphics"),
        (DQN, "environment", "more areas"),
        (DQN, "inference", "more areas: they share one batch"),
        (changed(PPO, envs=2), "inference", "more areas in place of more players: they share one batch"),
        (PPO, "update", "a larger batch_size, fewer epochs or a smaller network, in a study with a goal"),
        (DQN, "update", "a larger steps_per_update or a smaller network, in a study with a goal"),
    ],
)
def test_the_next_thing_to_try_is_one_that_the_configuration_allows(configuration, part, remedies):
    run = dict.fromkeys(SPLIT, 1) | {f"{part}_seconds": 8, "cpu_set": None}
    text = advice.bottleneck(configuration, Arm([run]))
    assert "spent 80% of its time" in text
    assert text.endswith(f"Try {remedies}.")
