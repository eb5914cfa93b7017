"""mlagents-fast against the stock trainer, number by number: the same messages and seed, over several updates."""

import json

import pytest

from linux_support import in_stack
from mlagents_bench.study.dotted import merge

TOLERANCE = 2e-4  # of an array's largest number, after the rounding errors of some dozen optimizer steps
SHARED = ("trajectories", "gradients", "weights", "optimizer", "statistics", "answers", "model", "status")
ACTIONS = {"continuous": (3, []), "discrete": (0, [3, 2]), "hybrid": (2, [4])}
COMMON = {"max_steps": 250, "summary_freq": 100, "checkpoint_interval": 200, "time_horizon": 8}
COMMON |= {
    "network_settings": {"hidden_units": 24, "normalize": True},
    "reward_signals": {"extrinsic": {"strength": 2}},
}
PPO = COMMON | {"trainer_type": "ppo", "hyperparameters": {"batch_size": 32, "buffer_size": 70, "beta": 0.05}}
SAC = COMMON | {"trainer_type": "sac", "hyperparameters": {"batch_size": 16, "buffer_size": 150, "steps_per_update": 9}}
ONE_LATE_UPDATE = {"batch_size": 400, "buffer_size": 1200}
SAMPLER = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2}}
CRITERIA = {"measure": "progress", "behavior": "A", "threshold": 0.4, "require_reset": True, "signal_smoothing": False}
LESSONS = [{"name": "easy", "value": 1, "completion_criteria": CRITERIA}, {"name": "hard", "value": SAMPLER}]


def game(actions, *sensors):
    return dict(zip(("continuous", "branches"), ACTIONS[actions], strict=True), sensors=sensors or ["vector", "rays"])


def case(settings, actions, *sensors, **changes):
    return {"settings": {"behaviors": {"A": merge(settings, changes)}}, "game": {"A?team=0": game(actions, *sensors)}}


def together(**behaviors):
    settings = {"behaviors": behaviors, "environment_parameters": {"size": {"curriculum": LESSONS}, "mass": SAMPLER}}
    return {"settings": settings, "game": {f"{name}?team=0": game("hybrid") for name in behaviors}}


USUAL = {
    "ppo-and-sac-with-a-curriculum": together(A=PPO, B=SAC),
    "ppo-camera": case(PPO, "discrete", "camera", "vector"),
    "ppo-clipped": case(PPO, "hybrid", hyperparameters={"epsilon": 0.002, "epsilon_schedule": "constant"}),
}
RARER = {
    **{
        f"{settings['trainer_type']}-{actions}": case(settings, actions)
        for settings in (PPO, SAC)
        for actions in ACTIONS
    },
    "ppo-large-batch": case(PPO, "continuous", hyperparameters={"batch_size": 100, "buffer_size": 100})
    | {"game": {"A?team=0": game("continuous") | {"continuous": 700}}},
    "ppo-large-network": case(
        PPO,
        "continuous",
        hyperparameters={"batch_size": 80, "buffer_size": 200, "num_epoch": 1, "learning_rate": 1e-5},
        network_settings={"hidden_units": 512},
    ),
    "ppo-long-cycle": case(PPO, "hybrid", max_steps=1500, summary_freq=700, hyperparameters=ONE_LATE_UPDATE),
    "ppo-grid": case(PPO, "continuous", "grid"),
    "ppo-entities-and-goal": case(PPO, "hybrid", "vector", "entities", "goal"),
    "ppo-shared-critic": case(PPO, "hybrid", hyperparameters={"shared_critic": True}),
    "ppo-plain": case(PPO, "continuous", "vector", network_settings={"normalize": False, "num_layers": 1}),
    "ppo-deterministic": case(PPO, "hybrid", network_settings={"deterministic": True, "num_layers": 3}),
    "sac-camera": case(SAC, "hybrid", "camera", "rays"),
    "ppo-beside-memory": together(A=PPO, B=merge(PPO, {"network_settings": {"memory": {"sequence_length": 4}}})),
    "ppo-beside-poca": together(A=PPO, B=merge(PPO, {"trainer_type": "poca"})),
    "ppo-two-teams": case(PPO, "hybrid") | {"game": {f"A?team={team}": game("hybrid") for team in (0, 1)}},
}


@pytest.mark.parametrize("cases", [USUAL, pytest.param(RARER, marks=pytest.mark.slow)], ids=["usual", "rarer"])
def test_both_trainers_learn_the_same_from_the_same_messages(tmp_path, local_stack, cases):
    found = in_stack("twins.py", tmp_path, json.dumps(cases))
    apart = {(name, kind): one for name in cases for kind, one in found[name].items() if not one["gap"] <= TOLERANCE}
    assert not apart, json.dumps(list(apart.items()), indent=1)
    for name in cases:
        expected = list(SHARED)
        if name.startswith("ppo"):
            expected.append("advantages")
        if name not in ("ppo-plain", "ppo-grid"):
            expected.append("normalizers")
        assert all(found[name][kind]["numbers"] for kind in expected), name
