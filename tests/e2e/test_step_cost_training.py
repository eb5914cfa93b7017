"""Each trainer pays step_cost_ms in each exchange, and learns the same with it."""

import pytest

from support import DQN, cli, gymnasium, table

pytestmark = pytest.mark.slow


def test_each_trainer_pays_it_and_learns_the_same(tmp_path, local_stack, tf_agents_stack):
    trainers = {
        "stock": {},
        "fast": {"accelerate": True},
        "scene": {"environment": {"example": "rollerball"}},
        "dqn": DQN | {"heatup_steps": 200},
    }
    configurations = {
        f"{name}-{cost}": factors | {"step_cost_ms": cost} for name, factors in trainers.items() for cost in (0, 20)
    }
    keys = {"configurations": configurations, "defaults": {"areas": 4}, "budget": {"steps": 800}, "ceiling": True}
    gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, **keys)
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    runs = table(tmp_path).set_index("configuration")
    for name in trainers:
        free, costly = runs.loc[f"{name}-0"], runs.loc[f"{name}-20"]
        assert costly[["steps", "final_reward"]].tolist() == free[["steps", "final_reward"]].tolist()
        least_seconds = 0.020 * costly["steps"] / 4  # a busy machine can only add to it
        assert costly["environment_seconds"] > 0.9 * least_seconds
        assert costly["players_cpu_seconds"] > 0.9 * least_seconds  # it computed, and did not sleep
    assert runs.loc["fast-20", "ceiling_steps_per_second"] < 4 / 0.020
