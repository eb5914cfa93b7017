"""Joints to hold at their targets: as many observations and actions as ML-Agents' Walker, and none of its physics."""

from typing import Any

import gymnasium
import numpy as np

JOINTS, RHYTHMS, TICK, LIMIT = 39, np.arange(1, 10), 0.1, 1.5


class Joints(gymnasium.Env):
    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6 * JOINTS + len(RHYTHMS),), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (JOINTS,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        super().reset(seed=seed)
        self.angles, self.targets = self.np_random.uniform(-0.5, 0.5, (2, JOINTS))
        self.speeds, self.seconds = np.zeros(JOINTS), 0.0
        return self._observe(np.zeros(JOINTS)), {}

    def step(self, torques: Any) -> tuple[Any, ...]:
        self.speeds += TICK * (4 * torques + np.sin(self.angles) - self.speeds)
        self.angles += TICK * self.speeds
        self.seconds += TICK
        reward = 1 - np.abs(self.angles - self.targets).mean()
        return self._observe(torques), reward, np.abs(self.angles).max() > LIMIT, False, {}

    def _observe(self, torques: Any) -> Any:
        joints = [self.angles, np.cos(self.angles), self.speeds, self.targets, self.targets - self.angles, torques]
        return np.concatenate([*joints, np.sin(self.seconds * RHYTHMS)], dtype=np.float32)
