"""SAC on rows. The update is ML-Agents' own, whose time went mostly into sampling its buffer."""

from typing import Any, BinaryIO

import numpy as np
from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.trajectory import ObsUtil

from mlagents_fast.layout import Array, Layout
from mlagents_fast.recorder import Trajectory
from mlagents_fast.trainer import Experience, OnRows


class Replay(Experience):
    """Stands in for an AgentBuffer. Each entry has two rows: a step's, and the next."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def _batch(self, pairs: Array) -> dict[Any, Any]:
        batch, after = self._layout.batch(pairs[:, 0]), self._layout.observations(pairs[:, 1])
        batch.update((ObsUtil.get_name_at_next(number), sensor) for number, sensor in enumerate(after))
        return batch

    def sample_mini_batch(self, batch_size: int, sequence_length: int) -> dict[Any, Any]:
        return self._batch(self.pick(np.random.randint(len(self), size=batch_size)))

    def truncate(self, max_length: int) -> None:
        del self[: max(len(self) - max_length, 0)]

    def save_to_file(self, file: BinaryIO) -> None:
        stock = AgentBuffer()
        stock.update(self._batch(np.array(self)) if self else {})
        stock.save_to_file(file)

    def load_from_file(self, file: BinaryIO) -> None:
        layout, stock = self._layout, AgentBuffer()
        stock.load_from_file(file)
        if not (count := stock.num_experiences):
            return
        pairs = np.zeros((count, 2, layout.width), np.float32)
        for key, at in layout.columns().items():
            pairs[:, 0, at] = stock.pop(key)
        for number, at in enumerate(layout.sensors):
            for row, key in enumerate((ObsUtil.get_name_at(number), ObsUtil.get_name_at_next(number))):
                pairs[:, row, at] = np.reshape(stock.pop(key), (count, -1))
        self[:] = pairs


class FastSAC(OnRows, SACTrainer):
    def create_policy(self, parsed_behavior_id: Any, behavior_spec: Any) -> Any:
        if not self.policy:
            self.update_buffer = Replay(Layout(behavior_spec))
        return super().create_policy(parsed_behavior_id, behavior_spec)

    def add_policy(self, parsed_behavior_id: Any, policy: Any) -> None:
        super().add_policy(parsed_behavior_id, policy)
        self.take_over(["policy_optimizer", "value_optimizer", "entropy_optimizer"])

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        self.take_in(trajectory)
        self.stats_reporter.add_stat("Policy/Extrinsic Value", self.values(rows := trajectory.rows)[:-1].mean())
        if trajectory.interrupted:  # ML-Agents then goes on from the last step's own observation
            rows[-1], rows[-2, self.layout.done] = rows[-2], False
        if self.should_still_train:
            self.update_buffer.extend([rows[number : number + 2] for number in range(len(rows) - 1)])
