"""The loop between the trainer and copies of an environment. Each copy is an area with one agent."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from builtin_player.gym import Refused
from builtin_player.gym.spaces import Actions, Observations, array
from builtin_player.protocol import Behavior, Step, Trainer

AREA_SEEDS = 1_000_003  # area j gets seed + j times this: a prime, so that it meets no other player's or run's seed


class Bridge:
    def __init__(self, name: str, make: Callable[[], Any], areas: int, seed: int) -> None:
        random.seed(seed)  # many environments draw from these two, and not from their own generator
        np.random.seed(seed)
        self._copies = [make() for _ in range(areas)]
        self._seeds: list[int | None] = [(seed + area * AREA_SEEDS) % 2**32 for area in range(areas)]
        self._observations = Observations(self._copies[0].observation_space)
        self._actions = Actions(self._copies[0].action_space)
        self._behavior = Behavior(name, self._observations.sensors, self._actions.continuous, self._actions.branches)

    def describe(self) -> dict[str, Any]:
        """The environment's own specs, in TF-Agents' terms."""
        return {
            "step_type": array("step_type", (), np.int32),
            "reward": array("reward", (), np.float32),
            "discount": array("discount", (), np.float32, 0, 1),
            "observations": self._observations.describe(),
            "actions": self._actions.describe(),
        }

    def serve(self, trainer: Trainer) -> None:
        steps = [self._reset(area) for area in range(len(self._copies))]
        while True:
            reply = trainer.exchange(self._behavior, steps)
            if reply.reset:
                steps = [self._reset(area) for area in range(len(self._copies))]
            else:
                steps = [self._step(area, action) for area, action in enumerate(reply.actions)]
                ended = [step for step in steps if step.done]
                steps = ended + [self._reset(step.agent) if step.done else step for step in steps]

    def _reset(self, area: int) -> Step:
        """Only the first reset has a seed, as Gymnasium prescribes."""
        seed, self._seeds[area] = self._seeds[area], None
        returned = self._copies[area].reset(seed=seed)
        if not (isinstance(returned, tuple) and len(returned) == 2):
            raise Refused("its reset does not return two values", "return (observation, info), as Gymnasium does.")
        return Step(area, self._observations.vector(returned[0]), 0.0, done=False)

    def _step(self, area: int, action: Any) -> Step:
        returned = self._copies[area].step(self._actions.action(action))
        if not (isinstance(returned, tuple) and len(returned) == 5):
            fix = "return (observation, reward, terminated, truncated, info), as Gymnasium does."
            raise Refused("its step does not return five values", fix)
        observation, reward, terminated, truncated, _ = returned
        vector = self._observations.vector(observation)
        return Step(area, vector, float(reward), bool(terminated or truncated), bool(truncated and not terminated))
