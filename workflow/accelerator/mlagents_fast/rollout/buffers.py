"""The buffers that hold experience until it is learnt from. Both stand in for ML-Agents' AgentBuffer."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.trajectory import ObsUtil

from mlagents_fast.layout import Array, RowLayout


class StepBuffer(list[Array]):
    """A list with one entry for each step. An entry is a view into its trajectory's rows, so adding copies nothing."""

    @property
    def num_experiences(self) -> int:
        """The number of steps, under the name by which ML-Agents' trainers ask for it."""
        return len(self)

    def gather(self, indices: Array) -> Array:
        """Copies the entries at `indices` into one array."""
        return np.array([self[index] for index in indices.tolist()])


class RolloutBuffer(StepBuffer):
    """Holds the steps for one on-policy update. Each entry is one row."""

    def __init__(self) -> None:
        self._trajectories: list[Array] = []

    def add(self, steps: Array) -> None:
        """Adds the rows of one trajectory's steps."""
        self.extend(steps)
        self._trajectories.append(steps)

    def normalize_advantages(self, layout: RowLayout) -> None:
        """Scales the advantages in place, to a mean of 0 and a standard deviation of 1 over the whole buffer."""
        by_trajectory = [steps[:, layout.advantage] for steps in self._trajectories]
        all_advantages = np.concatenate(by_trajectory)
        mean = all_advantages.mean()
        std = all_advantages.std() + 1e-10
        for advantages in by_trajectory:
            advantages[:] = (advantages - mean) / std

    def minibatches(self, batch_size: int, num_epochs: int) -> Iterator[Array]:
        """Yields arrays of `batch_size` rows. Each epoch shuffles the steps, and drops those that fill no minibatch."""
        order = np.arange(len(self))
        for _ in range(num_epochs):
            order = order[np.random.permutation(len(order))]  # ML-Agents also shuffles the previous epoch's order
            for start in range(0, len(order) - batch_size + 1, batch_size):
                yield self.gather(order[start : start + batch_size])


class ReplayBuffer(StepBuffer):
    """Holds transitions for off-policy learning. Each entry is two rows: a step, and the row after it."""

    def __init__(self, layout: RowLayout) -> None:
        self._layout = layout

    def add(self, rows: Array) -> None:
        """Adds one trajectory. Its last row holds only the observation after its last step."""
        self.extend([rows[step : step + 2] for step in range(len(rows) - 1)])

    def stock_batch(self, transitions: Array) -> dict[Any, Any]:
        """Converts transitions, of shape (batch, 2, row width), to the dictionary that ML-Agents' SAC update takes."""
        batch = self._layout.stock_batch(transitions[:, 0])
        for index, observations in enumerate(self._layout.split_observations(transitions[:, 1])):
            batch[ObsUtil.get_name_at_next(index)] = observations
        return batch

    # ML-Agents' SAC trainer calls the methods below.

    def sample_mini_batch(self, batch_size: int, sequence_length: int) -> dict[Any, Any]:
        """Samples transitions uniformly, with replacement. `sequence_length` is always 1, as there is no memory."""
        return self.stock_batch(self.gather(np.random.randint(len(self), size=batch_size)))

    def truncate(self, max_length: int) -> None:
        """Drops the oldest transitions, so that at most `max_length` remain."""
        del self[: max(len(self) - max_length, 0)]

    def save_to_file(self, file: BinaryIO) -> None:
        """Saves the buffer in ML-Agents' format, so that either trainer can resume from it."""
        stock_buffer = AgentBuffer()
        if self:
            stock_buffer.update(self.stock_batch(np.array(self)))
        stock_buffer.save_to_file(file)

    def load_from_file(self, file: BinaryIO) -> None:
        """Loads a buffer that either trainer has saved."""
        stock_buffer = AgentBuffer()
        stock_buffer.load_from_file(file)
        count = stock_buffer.num_experiences
        if not count:
            return
        transitions = np.zeros((count, 2, self._layout.width), np.float32)
        for key, columns in self._layout.stock_columns().items():
            transitions[:, 0, columns] = stock_buffer.pop(key)
        for index, sensor in enumerate(self._layout.sensors):
            transitions[:, 0, sensor] = np.reshape(stock_buffer.pop(ObsUtil.get_name_at(index)), (count, -1))
            transitions[:, 1, sensor] = np.reshape(stock_buffer.pop(ObsUtil.get_name_at_next(index)), (count, -1))
        self[:] = transitions
