"""The format of experience. One step of one agent is one row of float32, and `RowLayout` names the row's columns."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.base_env import BehaviorSpec
from numpy.typing import NDArray

Array = NDArray[Any]


class RowLayout:
    """The columns of one behavior's rows. For example, `rows[:, layout.observation]` are a batch's observations."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.action_spec = spec.action_spec
        self.sensor_shapes = [tuple(sensor.shape) for sensor in spec.observation_specs]
        self.sensor_bytes = [4 * math.prod(shape) for shape in self.sensor_shapes]
        self.visual_shapes = {index: list(shape) for index, shape in enumerate(self.sensor_shapes) if len(shape) == 3}
        self.width = 0  # of a row. It grows as the columns below are added.

        # Each sensor's values are flattened. `observation` spans all sensors.
        self.sensors = [self._add_columns(math.prod(shape)) for shape in self.sensor_shapes]
        self.observation = slice(0, self.width)

        # A discrete action is stored as its index in its branch. `log_probs` spans both kinds of action.
        self.continuous_actions = self._add_columns(self.action_spec.continuous_size)
        self.discrete_actions = self._add_columns(self.action_spec.discrete_size)
        self.continuous_log_probs = self._add_columns(self.action_spec.continuous_size)
        self.discrete_log_probs = self._add_columns(self.action_spec.discrete_size)
        self.log_probs = slice(self.continuous_log_probs.start, self.width)

        # A mask is 1 for each action that is allowed. `action_mask` spans all discrete branches.
        self.branch_masks = [self._add_columns(size) for size in self.action_spec.discrete_branches]
        self.action_mask = slice(self.log_probs.stop, self.width)

        # These are single columns. Only PPO fills the last two.
        self.reward = self._add_columns(1).start
        self.group_reward = self._add_columns(1).start
        self.done = self._add_columns(1).start
        self.advantage = self._add_columns(1).start
        self.returns = self._add_columns(1).start

    def _add_columns(self, count: int) -> slice:
        self.width += count
        return slice(self.width - count, self.width)

    def split_observations(self, rows: Array) -> list[Array]:
        """Returns one array for each sensor, of shape (len(rows), *the sensor's shape)."""
        sensors = zip(self.sensors, self.sensor_shapes, strict=True)
        return [rows[:, columns].reshape(len(rows), *shape) for columns, shape in sensors]

    def stock_columns(self) -> dict[BufferKey, slice | int]:
        """Returns the columns of actions, masks, rewards and `done`, under their keys in ML-Agents' AgentBuffer."""
        return {
            BufferKey.CONTINUOUS_ACTION: self.continuous_actions,
            BufferKey.DISCRETE_ACTION: self.discrete_actions,
            BufferKey.ACTION_MASK: self.action_mask,
            BufferKey.ENVIRONMENT_REWARDS: self.reward,
            BufferKey.GROUP_REWARD: self.group_reward,
            BufferKey.DONE: self.done,
        }

    def stock_batch(self, rows: Array) -> dict[Any, Any]:
        """Converts rows to a dictionary that ML-Agents' optimizers accept in place of an AgentBuffer."""
        batch: dict[Any, Any] = defaultdict(tuple)  # as in an AgentBuffer, a missing key gives an empty sequence
        for key, columns in self.stock_columns().items():
            batch[key] = rows[:, columns]
        for index, observations in enumerate(self.split_observations(rows)):
            batch[ObsUtil.get_name_at(index)] = observations
        batch[BufferKey.MASKS] = np.ones(len(rows), np.float32)  # no step is padding
        return batch
