"""Stable-Baselines3 as a trainer, in its own stack."""

import json

import pandas as pd
import pytest

from linux_support import in_stack
from mlagents_bench.contract import REWARD_TAG
from support import cli, gymnasium, table

pytestmark = pytest.mark.slow
SMALL = {"net_arch": [16]}
OFF_POLICY = {"batch_size": 16, "learning_starts": 200, "policy_kwargs": SMALL}
# The task, the algorithm, its settings for some other number of environments, and what those are for four.
TWINS = {
    "ppo-discrete": (
        "CartPole-v1",
        "sb3_ppo",
        {"n_envs": 2, "n_steps": 128, "n_epochs": 2, "learning_rate": "lin_0.01", "clip_range": "lin_0.2"}
        | {"policy_kwargs": SMALL | {"activation_fn": "ReLU"}},
        {"n_steps": 64},
    ),
    "ppo-truncated": (
        "Pendulum-v1",
        "sb3_ppo",
        {"n_steps": 256, "n_epochs": 2, "gamma": 0.9, "normalize": True, "frame_stack": 3}
        | {"use_sde": True, "sde_sample_freq": 4},
        {"n_steps": 64},
    ),
    "sac": ("Pendulum-v1", "sb3_sac", OFF_POLICY | {"train_freq": 32, "normalize": True}, {"train_freq": 8}),
    "dqn": ("CartPole-v1", "sb3_dqn", OFF_POLICY | {"train_freq": 8, "target_update_interval": 40}, {"train_freq": 2}),
}


def scalars_of(folder):
    return pd.read_parquet(folder / "results/study/scalars.parquet")


def test_with_equal_seeds_the_player_and_bare_gymnasium_give_the_same_run(tmp_path, sb3_stack):
    configurations = {
        name: {"environment": {"gymnasium": task}, "trainer": {"trainer_type": kind, "hyperparameters": tuned}}
        for name, (task, kind, tuned, _) in TWINS.items()
    }
    keys = {"defaults": {"areas": 4, "torch_threads": 1, "trainer": {"max_steps": 4000, "summary_freq": 150}}}
    keys |= {"budget": {"steps": 1800}, "evaluation": {"episodes": 2}}
    gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, configurations=configurations, **keys)
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    runs, scalars = table(tmp_path).set_index("configuration"), scalars_of(tmp_path)

    asked = []
    for name, (task, kind, tuned, for_four) in TWINS.items():
        settings = keys["defaults"]["trainer"] | {"trainer_type": kind}
        settings["hyperparameters"] = tuned | for_four | {"n_envs": 4}
        twin = str(tmp_path / "results" / runs.loc[name, "model"])
        asked.append({"task": task, "seed": 1000, "settings": settings, "steps": 1800, "twin": twin, "episodes": 2})
    for name, bare in zip(TWINS, in_stack("bare_sb3.py", json.dumps(asked), stack="sb3"), strict=True):
        run = runs.loc[name]
        assert bare["updates"] > 10 and bare["weight_difference"] == 0, name
        rewards = scalars[(scalars["run"] == run["run"]) & (scalars["tag"] == REWARD_TAG)]
        assert rewards["step"].tolist() == [step for step, _ in bare["rewards"]]
        assert rewards["value"].tolist() == pytest.approx([mean for _, mean in bare["rewards"]], rel=1e-5)
        assert run["eval_return"] == pytest.approx(bare["eval_return"], rel=1e-5)
        timed = run[["startup_seconds", "environment_seconds", "inference_seconds", "update_seconds"]]
        assert timed.min() > 0 and 0.95 * run["seconds"] < timed.sum() <= run["seconds"]
    assert runs[["steps", "agents", "framework"]].drop_duplicates().to_numpy().tolist() == [[1800, 4, "sb3"]]
    assert runs.loc[list(TWINS), "cycles"].tolist() == [6, 6, 49, 198]
