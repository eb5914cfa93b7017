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

VALUED_AT_ONCE = 512  # rows. For a short trajectory alone, most of the critic's time goes into reading its weights.


class FastPPO(OnRows, PPOTrainer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._clear_update_buffer()
        self._unvalued: list[tuple[Trajectory, Array, Array]] = []  # with its rewards and normalized observations
        self._unvalued_rows = 0

    def _clear_update_buffer(self) -> None:
        self.update_buffer, self._advantages = Experience(), list[Array]()

    def add_policy(self, parsed_behavior_id: Any, policy: Any) -> None:
        super().add_policy(parsed_behavior_id, policy)
        self.take_over(["optimizer"])

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        rewards, rows = self.take_in(trajectory), trajectory.rows
        if self.should_still_train:
            self.update_buffer.extend(trajectory.steps)
            self._advantages.append(trajectory.steps[:, self.layout.advantage])
        if not self.critic:
            self._estimate(trajectory, rewards, self.values(rows))
            return
        # The normalizer changes with every trajectory, and the critic's weights only in an update.
        self._unvalued.append((trajectory, rewards, self.critic.normalized(rows[:, self.layout.observation])))
        self._unvalued_rows += len(rows)
        if self._unvalued_rows >= VALUED_AT_ONCE:
            self._catch_up()

    def _catch_up(self) -> None:
        if self.critic and self._unvalued:
            (values,), end = self.critic.from_normalized(np.concatenate([own for *_, own in self._unvalued])), 0
            for trajectory, rewards, own in self._unvalued:
                self._estimate(trajectory, rewards, values[end : (end := end + len(own)), 0])
            self._unvalued, self._unvalued_rows = [], 0

    def _estimate(self, trajectory: Trajectory, rewards: Array, values: Array) -> None:
        steps = trajectory.steps
        values, after = values[:-1], 0.0 if trajectory.done and not trajectory.interrupted else values[-1:]
        self.stats_reporter.add_stat("Policy/Extrinsic Value Estimate", values.sum() / np.float32(len(values)))
        gamma = self.optimizer.reward_signals[SIGNAL].gamma
        advantages = get_gae(rewards, values, after, gamma, self.hyperparameters.lambd)
        steps[:, self.layout.advantage], steps[:, self.layout.target] = advantages, advantages + values

    def _write_summary(self, step: int) -> None:
        self._catch_up()
        super()._write_summary(step)

    def _is_ready_update(self) -> bool:
        if ready := bool(super()._is_ready_update()):
            self._catch_up()
        return ready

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
