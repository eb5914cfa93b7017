"""Converts Stable-Baselines3's hyperparameters from the number of environments that they were tuned for.

SB3 counts `n_steps` and `train_freq` in steps of the whole VecEnv. With eight agents in place of one environment, the
same values would give rollouts eight times as large, or an eighth of the gradient steps.
"""

from typing import Any

from harness.contract import Settings


def for_agents(tuned: Settings, n_envs: int, agents: int) -> dict[str, Any]:
    """Returns the hyperparameters that must change to train `agents` agents as `n_envs` environments would be trained.

    A rollout keeps its number of steps, and each step keeps its number of gradient steps, to the nearest whole counts.

    Args:
        tuned: The algorithm's hyperparameters, with SB3's defaults filled in.
        n_envs: The number of environments that they were tuned for.
        agents: The number of environments of the VecEnv.
    """
    is_on_policy = "train_freq" not in tuned
    length_key = "n_steps" if is_on_policy else "train_freq"
    tuned_rollout = tuned[length_key] * n_envs
    length = max(round(tuned_rollout / agents), _noise_duration(tuned, tuned[length_key]))
    changes = {length_key: length}
    if is_on_policy:  # a batch never held more than the tuned rollout, and must not grow with a longer one
        changes["batch_size"] = min(tuned["batch_size"], tuned_rollout)
    elif tuned["gradient_steps"] > 0:  # -1 means one for each step, which needs no conversion
        changes["gradient_steps"] = max(1, round(tuned["gradient_steps"] * length * agents / tuned_rollout))
    return changes


def _noise_duration(tuned: Settings, rollout_length: int) -> int:
    """Returns for how many decisions an agent keeps its exploration noise.

    gSDE draws new noise at the start of each rollout, so a shorter rollout than this would change the exploration.
    """
    if not tuned.get("use_sde"):
        return 1
    return int(min(tuned["sde_sample_freq"], rollout_length)) if tuned["sde_sample_freq"] > 0 else rollout_length
