"""PPO on rows."""

from collections import defaultdict
from typing import Any

import numpy as np
from mlagents.trainers.buffer import BufferKey, RewardSignalUtil
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.trainer.trainer_utils import get_gae
from mlagents_envs.timers import hierarchical_timer

from mlagents_fast import ppo_gradients
from mlagents_fast.layout import Array
from mlagents_fast.recorder import Trajectory
from mlagents_fast.trainer import SIGNAL, Experience, OnRows


class FastPPO(OnRows, PPOTrainer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._clear_update_buffer()

    def _clear_update_buffer(self) -> None:
        self.update_buffer, self._advantages = Experience(), list[Array]()

    def add_policy(self, parsed_behavior_id: Any, policy: Any) -> None:
        super().add_policy(parsed_behavior_id, policy)
        self.take_over(["optimizer"])

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        (rewards, values), steps = self.take_in(trajectory), trajectory.steps
        values, after = values[:-1], 0.0 if trajectory.done and not trajectory.interrupted else values[-1:]
        self.stats_reporter.add_stat("Policy/Extrinsic Value Estimate", values.sum() / np.float32(len(values)))
        gamma = self.optimizer.reward_signals[SIGNAL].gamma
        advantages = get_gae(rewards, values, after, gamma, self.hyperparameters.lambd)
        steps[:, self.layout.advantage], steps[:, self.layout.target] = advantages, advantages + values
        if self.should_still_train:
            self.update_buffer.extend(steps)
            self._advantages.append(steps[:, self.layout.advantage])

    def _update_policy(self) -> bool:
        self.cumulative_returns_since_policy_update.clear()
        advantages, size = np.concatenate(self._advantages), self.hyperparameters.batch_size
        mean, deviation, order = advantages.mean(), advantages.std() + 1e-10, np.arange(len(advantages))
        for own in self._advantages:
            own[:] = (own - mean) / deviation
        reported = defaultdict(list)
        for _ in range(self.hyperparameters.num_epoch):
            order = order[np.random.permutation(len(order))]
            for start in range(0, len(order) - size + 1, size):
                for name, value in self.learn(self.update_buffer.pick(order[start : start + size])).items():
                    reported[name].append(value)
        for name, values in reported.items():
            self.stats_reporter.add_stat(name, np.mean(values))
        self._clear_update_buffer()
        return True

    def learn(self, rows: Array) -> dict[str, float]:
        """One step of the optimizer, on a batch."""
        if self.critic and not self.shared_critic:
            with hierarchical_timer("TorchPPOOptimizer.update"):
                return ppo_gradients.update(self.optimizer, self.policy.chooser, self.critic, rows, self._step)
        layout, batch = self.layout, self.layout.batch(rows)
        batch[BufferKey.CONTINUOUS_LOG_PROBS] = rows[:, layout.continuous_log_probs]
        batch[BufferKey.DISCRETE_LOG_PROBS] = rows[:, layout.discrete_log_probs]
        batch[BufferKey.ADVANTAGES] = rows[:, layout.advantage]
        batch[RewardSignalUtil.returns_key(SIGNAL)] = rows[:, layout.target]
        return dict(self.optimizer.update(batch, len(rows)))
