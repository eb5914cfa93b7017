"""A room to keep warm. It never ends by itself, so its study sets max_episode_steps."""

from typing import Any

import gymnasium
import numpy as np


class Thermostat(gymnasium.Env):
    def __init__(self, target: float) -> None:
        self.target = target
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float32)  # degrees above the target
        self.action_space = gymnasium.spaces.Discrete(2)  # the heater is off, or on

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        super().reset(seed=seed)
        self.degrees = self.np_random.uniform(15, 25)
        return np.float32([self.degrees - self.target]), {}

    def step(self, action: int) -> tuple[Any, ...]:
        self.degrees += 0.5 if action else -0.5
        reward = float(abs(self.degrees - self.target) < 1)
        return np.float32([self.degrees - self.target]), reward, False, False, {}
