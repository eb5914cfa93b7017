"""One decision is one row of float32. This says where each thing lies in it."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.base_env import BehaviorSpec
from numpy.typing import NDArray

Array = NDArray[Any]


class Layout:
    def __init__(self, spec: BehaviorSpec) -> None:
        actions, self.width = spec.action_spec, 0
        self.shapes = [tuple(sensor.shape) for sensor in spec.observation_specs]
        self.sensors = [self._take(math.prod(shape)) for shape in self.shapes]
        self.action_spec = actions
        self.sensor_bytes = [4 * math.prod(shape) for shape in self.shapes]
        self.visual_shapes = {number: list(shape) for number, shape in enumerate(self.shapes) if len(shape) == 3}
        self.observation = slice(0, self.width)
        self.continuous, self.discrete = self._take(actions.continuous_size), self._take(actions.discrete_size)
        self.continuous_log_probs = self._take(actions.continuous_size)
        self.discrete_log_probs = self._take(actions.discrete_size)
        self.log_probs = slice(self.continuous_log_probs.start, self.width)
        self.branches = [self._take(size) for size in actions.discrete_branches]  # 1 for an action that is allowed
        self.allowed = slice(self.log_probs.stop, self.width)
        self.reward, self.group_reward, self.done, self.advantage, self.target = (self._take(1).start for _ in range(5))

    def _take(self, size: int) -> slice:
        self.width += size
        return slice(self.width - size, self.width)

    def observations(self, rows: Array) -> list[Array]:
        """Of each sensor, in its own shape."""
        return [rows[:, at].reshape(len(rows), *shape) for at, shape in zip(self.sensors, self.shapes, strict=True)]

    def columns(self) -> dict[BufferKey, slice | int]:
        """Under the names that ML-Agents' buffer has for them."""
        return {
            BufferKey.CONTINUOUS_ACTION: self.continuous,
            BufferKey.DISCRETE_ACTION: self.discrete,
            BufferKey.ACTION_MASK: self.allowed,
            BufferKey.ENVIRONMENT_REWARDS: self.reward,
            BufferKey.GROUP_REWARD: self.group_reward,
            BufferKey.DONE: self.done,
        }

    def batch(self, rows: Array) -> dict[Any, Any]:
        """What ML-Agents' optimizers take for an AgentBuffer. As there, a key that is missing is empty."""
        batch: dict[Any, Any] = defaultdict(tuple, {key: rows[:, at] for key, at in self.columns().items()})
        batch.update((ObsUtil.get_name_at(number), sensor) for number, sensor in enumerate(self.observations(rows)))
        batch[BufferKey.MASKS] = np.ones(len(rows), np.float32)
        return batch
