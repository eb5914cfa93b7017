"""Stable-Baselines3 through the player against Stable-Baselines3 on bare Gymnasium, in steps to a goal."""

import json
import math
import statistics

from linux_support import in_stack
from support import cli, table, write

SEEDS = [1000, 2000, 3000, 4000]
ALIKE = 1.5  # the medians of so few seeds may differ by this factor
# For each task: the goal, summary_freq, RL Zoo's entry, and what that becomes for eight environments.
TASKS = {
    "CartPole-v1": (
        195,
        2000,
        {
            "trainer_type": "sb3_dqn",
            "max_steps": 50_000,
            "hyperparameters": {
                **{"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000},
                **{"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128},
                **{"exploration_fraction": 0.16, "exploration_final_eps": 0.04},
                "policy_kwargs": {"net_arch": [256, 256]},
            },
        },
        {"train_freq": 32},
    ),
    "Acrobot-v1": (
        -110,
        4000,
        {
            "trainer_type": "sb3_ppo",
            "max_steps": 1_000_000,
            "hyperparameters": {"normalize": True, "n_envs": 16, "n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4},
        },
        {"n_steps": 512},
    ),
    "Pendulum-v1": (
        -300,
        3200,
        {
            "trainer_type": "sb3_ppo",
            "max_steps": 100_000,
            "hyperparameters": {
                **{"n_envs": 4, "n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3},
                **{"use_sde": True, "sde_sample_freq": 4},
            },
        },
        {"n_steps": 512},
    ),
}
BUDGET = 200_000


def listed(steps):
    return ", ".join("a miss" if math.isinf(one) else f"{one:,.0f}" for one in steps)


def peer(folder):
    """Yields two figures for each task.

    The first has eight areas against the number of environments that RL Zoo tuned for, so it also tests the conversion.
    The second repeats one run on eight bare environments with the player's seeds, and must give the very same run.
    """
    for task, (goal, summary_freq, zoo, for_eight) in TASKS.items():
        settings = zoo | {"summary_freq": summary_freq}
        write(folder / "trainer.yaml", {"default_settings": settings})
        study = {"environment": {"gymnasium": task}, "trainer": "trainer.yaml", "goal": {"reward": goal}}
        study |= {"seeds": SEEDS, "budget": {"steps": BUDGET}}
        study["configurations"] = {"sb3": {"areas": 8, "torch_threads": 1}}
        cli(folder, "run", write(folder / f"{task}.yaml", study), "--runtime", "local", seconds=7200)
        runs = table(folder, study=task).sort_values("seed")
        ours = runs["steps_to_goal"].fillna(math.inf).tolist()

        bare = [{"task": task, "seed": seed, "settings": settings, "steps": BUDGET, "goal": goal} for seed in SEEDS]
        converted = settings | {"hyperparameters": zoo["hyperparameters"] | for_eight | {"n_envs": 8}}
        twin = bare[0] | {"settings": converted, "twin": str(folder / "results" / runs["model"].iloc[0])}
        results = in_stack("bare_sb3.py", json.dumps([*bare, twin]), stack="sb3")
        *theirs, twin_steps = (result["steps_to_goal"] or math.inf for result in results)

        ratio = statistics.median(ours) / statistics.median(theirs)
        yield (
            f"{task}, {zoo['trainer_type']}: median steps to {goal} through the player, over bare",
            f"{ratio:.2f} ({listed(ours)}; bare {listed(theirs)})",
            f"within a factor of {ALIKE}",
            1 / ALIKE <= ratio <= ALIKE,
        )
        difference = results[-1]["weight_difference"]
        measured = f"{listed([twin_steps])} steps, and weights that differ by {difference:g}"
        yield "  bare, with the first run's seeds", measured, "the same run", twin_steps == ours[0] and not difference
