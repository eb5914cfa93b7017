"""Soft Actor-Critic (SAC: https://arxiv.org/abs/1801.01290), with the same results as ML-Agents 1.1.0.

The update is ML-Agents' own. Most of its time went into sampling from the replay buffer, so this file replaces the
buffer, and fills it with rows.
"""

from typing import Any

from mlagents.trainers.sac.trainer import SACTrainer

from mlagents_fast.layout import RowLayout
from mlagents_fast.learners.base import FastTrainer
from mlagents_fast.rollout.buffers import ReplayBuffer
from mlagents_fast.rollout.trajectories import Trajectory


class FastSAC(FastTrainer, SACTrainer):
    """ML-Agents' SAC trainer, on rows."""

    def create_policy(self, parsed_behavior_id: Any, behavior_spec: Any) -> Any:
        """Creates the replay buffer before the first policy, since ML-Agents loads a saved buffer during this call."""
        if not self.policy:
            self.update_buffer = ReplayBuffer(RowLayout(behavior_spec))
        return super().create_policy(parsed_behavior_id, behavior_spec)

    def add_policy(self, parsed_behavior_id: Any, policy: Any) -> None:
        """Registers the policy as ML-Agents does, and then sets up the fast networks and the fast Adam."""
        super().add_policy(parsed_behavior_id, policy)
        self.set_up_fast_path(adam_names=["policy_optimizer", "value_optimizer", "entropy_optimizer"])

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        """Stores a trajectory's transitions in the replay buffer."""
        self.record_trajectory(trajectory)
        rows = trajectory.rows
        self.stats_reporter.add_stat("Policy/Extrinsic Value", self.predict_values(rows)[:-1].mean())
        if trajectory.interrupted:
            # A step limit cut the episode off. ML-Agents then bootstraps from the last step's own observation.
            rows[-1] = rows[-2]
            rows[-2, self.layout.done] = False
        if self.should_still_train:
            self.update_buffer.add(rows)
