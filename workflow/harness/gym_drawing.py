"""A Gymnasium environment that draws itself. It runs in this process, made by its own player's code."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from mlagents_envs.base_env import ActionSpec, DecisionSteps

from harness.contract import DRAWING, Launch
from harness.episodes import Model
from harness.job import Failure

MODE = "rgb_array"


class Drawn:
    def __init__(self, launch: Launch, scene: dict[str, Any], seed: int) -> None:
        player = Path(launch.player).parent
        os.environ.update(SDL_AUDIODRIVER="dummy", SDL_VIDEODRIVER="dummy")  # or pygame looks for a desktop
        sys.path[:0] = [str(player)]
        sys.path += [launch.files[DRAWING]] if DRAWING in launch.files else []  # after a pygame of the user's own
        from builtin_player.gym import source

        source.enter(player)
        from builtin_player.gym.spaces import Actions, Observations

        self._environment = source.maker(scene)()
        if MODE not in self._environment.metadata.get("render_modes", ()):
            raise Failure(f"the environment has no {MODE} among its render_modes")
        self._environment.close()
        self._environment = source.maker(scene | {"arguments": scene["arguments"] | {"render_mode": MODE}})()
        self._observations = Observations(self._environment.observation_space)
        self._actions = Actions(self._environment.action_space)
        self.action_spec = ActionSpec(self._actions.continuous, self._actions.branches)
        self.steps_per_second = self._environment.metadata.get("render_fps") or 1
        self._seen, self._length = self._environment.reset(seed=seed)[0], 0

    def picture(self) -> Any:
        return np.asarray(self._environment.render(), np.uint8)

    def step(self, model: Model) -> None:
        vector = np.array([self._observations.vector(self._seen)], np.float32)
        sensors = np.split(vector, np.cumsum([size for _, size in self._observations.sensors])[:-1], axis=1)
        masks = [np.zeros((1, size), bool) for size in self._actions.branches] or None
        nothing = np.zeros(1, np.int32)
        chosen = model(DecisionSteps(sensors, nothing, nothing, masks, nothing, nothing), [self._length])
        action = self._actions.action([*chosen.continuous[0], *chosen.discrete[0]])
        self._seen, _, terminated, truncated, _ = self._environment.step(action)
        self._length += 1
        if terminated or truncated:
            self._seen, self._length = self._environment.reset()[0], 0

    def close(self) -> None:
        self._environment.close()
