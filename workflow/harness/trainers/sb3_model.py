"""Saves a Stable-Baselines3 model in SB3's own files, and plays it."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC

from harness.episodes import Model
from harness.trainers.library_run import flat_observations
from harness.trainers.sb3_env import action_converter

ALGORITHMS = {"sb3_ppo": PPO, "sb3_sac": SAC, "sb3_dqn": DQN}
STATISTICS = "vecnormalize.pkl"  # RL Zoo's name for the file


def save(algorithm: Any, trainer_type: str, folder: Path) -> None:
    """Writes TRAINER_TYPE.zip, and the statistics of the observations if the run normalizes."""
    folder.mkdir(parents=True, exist_ok=True)
    algorithm.save(folder / f"{trainer_type}.zip")
    if normalizer := algorithm.get_vec_normalize_env():
        normalizer.save(folder / STATISTICS)


def load(path: Path) -> Model:
    """Loads the folder that `save` wrote. The returned function takes the model's deterministic actions."""
    torch.set_num_threads(1)
    file = next(path.glob("sb3_*.zip"), None)
    if not file:
        raise RuntimeError("the folder of its model has no .zip file")
    algorithm = ALGORITHMS[file.stem].load(file, device="cpu", buffer_size=1)  # it needs no replay buffer to play
    normalizer = pickle.loads((path / STATISTICS).read_bytes()) if (path / STATISTICS).exists() else None
    return as_model(algorithm.policy, normalizer)


def as_model(policy: Any, normalizer: Any) -> Model:
    """Returns a function that acts as the policy does, on observations that are prepared as in training.

    They are normalized by `normalizer`, a VecNormalize or None. Then as many are stacked as the policy takes.
    """
    to_protocol = action_converter(policy.action_space)
    blank = np.zeros(policy.observation_space.shape, np.float32)
    stacks: dict[int, Any] = {}  # by agent id. An episode starts with blank frames.

    def act(decision_steps: Any, lengths: list[int]) -> Any:
        frames = flat_observations(decision_steps)
        if normalizer:
            frames = normalizer.normalize_obs(frames)
        for agent, length, frame in zip(decision_steps.agent_id, lengths, frames, strict=True):
            earlier = stacks[agent] if length else blank
            stacks[agent] = np.concatenate([earlier[len(frame) :], frame])
        stacked = np.stack([stacks[agent] for agent in decision_steps.agent_id])
        return to_protocol(policy.predict(stacked, deterministic=True)[0])

    return act
