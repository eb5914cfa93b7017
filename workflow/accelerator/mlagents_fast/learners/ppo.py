"""Proximal Policy Optimization (PPO), with the same results as ML-Agents 1.1.0.

Papers: PPO, https://arxiv.org/abs/1707.06347; generalized advantage estimation (GAE), https://arxiv.org/abs/1506.02438.

Training repeats four stages, and this file has them in that order:

1. Store trajectories in the rollout buffer, until it holds more than `buffer_size` steps.
2. Compute each step's advantage and return, with GAE.
3. Normalize the advantages. Then go through the buffer `num_epoch` times, in shuffled minibatches.
4. For each minibatch, take one Adam step on this loss:

       loss = policy_loss + 0.5 * value_loss - beta * entropy

   The entropy is the mean entropy of the continuous actions, plus the entropy of each discrete branch.

If the actor and the critic are separate MLPs on the CPU, stage 4 uses hand-written gradients, which are faster than
autograd. tests/test_ppo.py checks that the two agree. Any other network goes through ML-Agents' own update.

Notation:

    stock    ML-Agents' own, unmodified
    direct   computed by `DirectMLP` (mlp.py) from the same weights, without PyTorch's modules or autograd
    rows     a 2-D array with one step in each row. `layout` names its columns: observation, action, advantage, etc.
    B        the number of steps in a minibatch
    C        the number of continuous actions
    K        the number of choices in one discrete branch
    grad_x   the gradient of the loss with respect to x. It has the shape of x.
"""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from mlagents.torch_utils import torch
from mlagents.trainers.buffer import BufferKey, RewardSignalUtil
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.trainer.trainer_utils import get_gae
from mlagents_envs.timers import hierarchical_timer

from mlagents_fast.distributions import EPSILON, TWO_PI_E, array_sum, gaussian_log_probs, masked_softmax
from mlagents_fast.layout import Array, RowLayout
from mlagents_fast.learners.base import EXTRINSIC, FastTrainer
from mlagents_fast.mlp import Activations, DirectMLP
from mlagents_fast.rollout.buffers import RolloutBuffer
from mlagents_fast.rollout.policy import DirectPolicy
from mlagents_fast.rollout.trajectories import Trajectory

# The critic is run once this many rows are waiting for values. One large call is much faster than many small ones.
VALUE_BATCH_ROWS = 512
# The critic's gradients get a thread of their own once B times its number of weights reaches this.
# That is a few milliseconds of work. For less, the thread costs more than it saves.
CRITIC_THREAD_MIN_WORK = 20_000_000


class PendingTrajectory(NamedTuple):
    """A trajectory that is waiting for the critic's values."""

    trajectory: Trajectory
    rewards: Array
    normalized_observations: Array


class FastPPO(FastTrainer, PPOTrainer):
    """ML-Agents' PPO trainer, with its experience stored in one 2-D array.

    ML-Agents calls `_process_trajectory` for each trajectory, and `_update_policy` whenever `_is_ready_update` is true.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.update_buffer = RolloutBuffer()
        self._pending: list[PendingTrajectory] = []
        self._pending_rows = 0

    def add_policy(self, parsed_behavior_id: Any, policy: Any) -> None:
        """Registers the policy as ML-Agents does, and then sets up the fast networks and the fast Adam."""
        super().add_policy(parsed_behavior_id, policy)
        self.set_up_fast_path(adam_names=["optimizer"])

    # Stage 1: store trajectories.

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        """Stores a trajectory. The buffer holds its rows by reference, so stage 2 can fill in the advantages later.

        `trajectory.steps` has a row for each of its T steps. `trajectory.rows` has T + 1: it adds the next observation.
        """
        rewards = self.record_trajectory(trajectory)
        if self.should_still_train:
            self.update_buffer.add(trajectory.steps)
        if not self.direct_critic:  # PyTorch's modules run this critic, on one trajectory at a time
            self._store_advantages(trajectory, rewards, self.predict_values(trajectory.rows))
            return
        # The values can wait, because the critic's weights do not change until the next update.
        # The normalization cannot wait, because its running mean and variance change with every trajectory.
        observations = self.direct_critic.normalize(trajectory.rows[:, self.layout.observation])
        self._pending.append(PendingTrajectory(trajectory, rewards, observations))
        self._pending_rows += len(observations)
        if self._pending_rows >= VALUE_BATCH_ROWS:
            self._finish_pending_trajectories()

    # Stage 2: compute advantages and returns.

    def _finish_pending_trajectories(self) -> None:
        """Runs the critic on all pending trajectories in one call, and stores their advantages and returns."""
        if not (self.direct_critic and self._pending):
            return
        all_observations = np.concatenate([pending.normalized_observations for pending in self._pending])
        (values,) = self.direct_critic.forward_normalized(all_observations)
        start = 0
        for trajectory, rewards, observations in self._pending:
            end = start + len(observations)
            self._store_advantages(trajectory, rewards, values[start:end, 0])
            start = end
        self._pending = []
        self._pending_rows = 0

    def _store_advantages(self, trajectory: Trajectory, rewards: Array, values: Array) -> None:
        """Writes each step's advantage and return into its row.

        For a trajectory of T steps, `rewards` has shape (T,) and `values` has shape (T + 1,). The extra value is for
        the observation after the last step. ML-Agents' `get_gae` computes:

            delta[t]     = rewards[t] + gamma * values[t + 1] - values[t]
            advantage[t] = delta[t] + gamma * lambd * advantage[t + 1]

        The return, which is the critic's target, is advantage[t] + values[t].
        """
        step_values = values[:-1]
        # A terminated episode has no future reward. Otherwise, the critic's last value stands in for the future.
        terminated = trajectory.done and not trajectory.interrupted
        bootstrap_value = 0.0 if terminated else values[-1:]
        gamma = self.optimizer.reward_signals[EXTRINSIC].gamma
        advantages = get_gae(rewards, step_values, bootstrap_value, gamma, self.hyperparameters.lambd)

        steps = trajectory.steps
        steps[:, self.layout.advantage] = advantages
        steps[:, self.layout.returns] = advantages + step_values
        mean_value = step_values.sum() / np.float32(len(step_values))
        self.stats_reporter.add_stat("Policy/Extrinsic Value Estimate", mean_value)

    def _write_summary(self, step: int) -> None:
        """Writes ML-Agents' periodic statistics, which must include the values of the pending trajectories."""
        self._finish_pending_trajectories()
        super()._write_summary(step)

    def _is_ready_update(self) -> bool:
        """Tells whether the buffer is full. If it is, this also computes the advantages that are still missing."""
        is_full = bool(super()._is_ready_update())
        if is_full:
            self._finish_pending_trajectories()
        return is_full

    # Stage 3: go through the buffer in minibatches.

    def _update_policy(self) -> bool:
        """Trains on the buffer, and then empties it. Returns True, which tells ML-Agents that the policy changed."""
        self.cumulative_returns_since_policy_update.clear()  # a statistic that ML-Agents resets here
        self.update_buffer.normalize_advantages(self.layout)
        stats = defaultdict(list)
        for rows in self.update_buffer.minibatches(self.hyperparameters.batch_size, self.hyperparameters.num_epoch):
            for name, value in self.train_on_minibatch(rows).items():
                stats[name].append(value)
        for name, values in stats.items():
            self.stats_reporter.add_stat(name, np.mean(values))
        self._clear_update_buffer()
        return True

    def _clear_update_buffer(self) -> None:
        self.update_buffer = RolloutBuffer()

    # Stage 4: take one Adam step on a minibatch.

    def train_on_minibatch(self, rows: Array) -> dict[str, float]:
        """Takes one Adam step, and returns the losses and hyperparameters to report to TensorBoard."""
        # The hand-written gradients need an actor and a critic that are two separate MLPs.
        if self.shared_critic or self.direct_critic is None:
            return dict(self.optimizer.update(self.stock_batch(rows), len(rows)))  # ML-Agents' update, with autograd
        with hierarchical_timer("TorchPPOOptimizer.update"):  # ML-Agents' name for this time in timers.json
            return self._train_with_manual_gradients(rows, self.policy.batched_policy, self.direct_critic)

    def stock_batch(self, rows: Array) -> dict[Any, Any]:
        """Converts a minibatch to the dictionary that ML-Agents' own PPO update takes."""
        batch = self.layout.stock_batch(rows)
        batch[BufferKey.CONTINUOUS_LOG_PROBS] = rows[:, self.layout.continuous_log_probs]
        batch[BufferKey.DISCRETE_LOG_PROBS] = rows[:, self.layout.discrete_log_probs]
        batch[BufferKey.ADVANTAGES] = rows[:, self.layout.advantage]
        batch[RewardSignalUtil.returns_key(EXTRINSIC)] = rows[:, self.layout.returns]
        return batch

    def _train_with_manual_gradients(self, rows: Array, policy: DirectPolicy, critic: DirectMLP) -> dict[str, float]:
        """Computes the actor's and the critic's gradients by hand, and then takes one Adam step on both networks."""
        # `self.optimizer` is ML-Agents' TorchPPOOptimizer. It holds the three schedules, and Adam.
        learning_rate = self.optimizer.decay_learning_rate.get_value(self._step)
        clip_range = self.optimizer.decay_epsilon.get_value(self._step)  # `epsilon` in the trainer file
        beta = self.optimizer.decay_beta.get_value(self._step)
        adam = self.optimizer.optimizer

        # The two networks share no weights, so their gradients can be computed at the same time.
        if len(rows) * critic.num_weights >= CRITIC_THREAD_MIN_WORK and (thread := _critic_thread()):
            critic_job = thread.submit(set_critic_gradients, critic, self.layout, rows)
            policy_loss = set_actor_gradients(policy, self.layout, rows, clip_range, beta)
            value_loss = critic_job.result()
        else:
            policy_loss = set_actor_gradients(policy, self.layout, rows, clip_range, beta)
            value_loss = set_critic_gradients(critic, self.layout, rows)

        adam.param_groups[0]["lr"] = learning_rate
        adam.step()
        return {
            "Losses/Policy Loss": abs(policy_loss),  # ML-Agents reports the magnitude
            "Losses/Value Loss": value_loss,
            "Policy/Learning Rate": learning_rate,
            "Policy/Epsilon": clip_range,
            "Policy/Beta": beta,
        }


def set_critic_gradients(critic: DirectMLP, layout: RowLayout, rows: Array) -> float:
    """Sets the gradients of the critic's weights, and returns the value loss.

        value_loss  = mean((values - returns) ** 2)
        grad_values = (values - returns) / B         the loss's factor 0.5 cancels the 2 from the square

    There is no value clipping here. ML-Agents 1.1.0 has code for it, but that code has no effect, because a bug
    replaces the old values with the returns.
    """
    activations: Activations = []
    (values,) = critic.forward(rows[:, layout.observation], activations)  # (B, 1)
    errors = values - rows[:, layout.returns, None]  # (B, 1)
    grad_values = errors / np.float32(len(rows))  # dividing by a large Python int would give float64
    critic.backward(activations, [grad_values])
    return float(array_sum(errors * errors, None)) / len(rows)


def set_actor_gradients(policy: DirectPolicy, layout: RowLayout, rows: Array, clip_range: float, beta: float) -> float:
    """Sets the gradients of the actor's weights, and returns the policy loss.

    The actor has one output head for the means of all continuous actions, and one head for each discrete branch.
    This function finds the gradient of the loss at each head's output, and then backpropagates from the heads.

    The paper has one probability ratio for each step. ML-Agents has one for each continuous action and one for each
    discrete branch. Its policy loss is the mean over all of those ratios in the minibatch.
    """
    activations: Activations = []
    head_outputs = iter(policy.mlp.forward(rows[:, layout.observation], activations))

    # Each head adds up its own terms. Dividing the advantages by the number of ratios makes the total a mean.
    num_ratios = len(rows) * (layout.action_spec.continuous_size + len(layout.branch_masks))
    scaled_advantages = rows[:, layout.advantage, None] / np.float32(num_ratios)  # (B, 1)

    policy_loss = 0.0
    grad_heads = []
    if policy.gaussian:  # the behavior has continuous actions
        loss, grad_mean, grad_log_std = gaussian_gradients(
            mean=next(head_outputs),
            log_std=policy.log_std,
            actions=rows[:, layout.continuous_actions],
            old_log_probs=rows[:, layout.continuous_log_probs],
            scaled_advantages=scaled_advantages,
            clip_range=clip_range,
            beta=beta,
        )
        policy_loss += loss
        grad_heads.append(grad_mean)
        # log_std is a learned parameter that does not depend on the observation, so it needs no backpropagation.
        policy.gaussian.log_sigma.grad.numpy()[:] = grad_log_std
    for branch, mask_columns in enumerate(layout.branch_masks):
        loss, grad_logits = categorical_gradients(
            logits=next(head_outputs),
            mask=rows[:, mask_columns],
            actions=rows[:, layout.discrete_actions.start + branch].astype(np.intp),
            old_log_probs=rows[:, layout.discrete_log_probs.start + branch, None],
            scaled_advantages=scaled_advantages,
            clip_range=clip_range,
            beta=beta,
        )
        policy_loss += loss
        grad_heads.append(grad_logits)
    policy.mlp.backward(activations, grad_heads)
    return policy_loss


def clipped_surrogate(
    log_probs: Array, old_log_probs: Array, scaled_advantages: Array, clip_range: float
) -> tuple[float, Array]:
    """Returns PPO's clipped surrogate loss for one head, and its gradient with respect to `log_probs`.

        ratio     = exp(log_probs - old_log_probs)
        unclipped = scaled_advantages * ratio
        clipped   = scaled_advantages * clip(ratio, 1 - clip_range, 1 + clip_range)
        loss      = -sum(min(unclipped, clipped))

    The derivative of `ratio` with respect to `log_probs` is `ratio` itself. So where `min` picks `unclipped`, the
    gradient is `-unclipped`. Where it picks `clipped`, the ratio is held at a constant, and the gradient is 0.
    """
    ratio = np.exp(log_probs - old_log_probs)
    unclipped = scaled_advantages * ratio
    clipped = scaled_advantages * np.minimum(np.maximum(ratio, 1 - clip_range), 1 + clip_range)  # faster than np.clip
    loss = -float(array_sum(np.minimum(unclipped, clipped), None))
    grad_log_prob = np.where(unclipped <= clipped, -unclipped, np.float32(0))
    return loss, grad_log_prob


def gaussian_gradients(
    mean: Array,  # (B, C)
    log_std: Array,  # (1, C)
    actions: Array,  # (B, C)
    old_log_probs: Array,  # (B, C)
    scaled_advantages: Array,  # (B, 1)
    clip_range: float,
    beta: float,
) -> tuple[float, Array, Array]:
    """Returns the continuous actions' part of the policy loss, `grad_mean` and `grad_log_std`.

    With error = action - mean, the Gaussian's log-probability and its entropy are:

        log_prob = -error ** 2 / (2 * variance) - log_std + constant
        entropy  = sum(log_std) / C + constant

    Their derivatives are:

        d log_prob / d mean    = error / variance
        d log_prob / d log_std = error ** 2 / variance - 1
        d entropy  / d log_std = 1 / C

    The chain rule then gives the following. All steps share one log_std, so its gradient is a sum over the minibatch.

        grad_mean    = grad_log_prob * error / variance
        grad_log_std = sum(grad_log_prob * error ** 2 / variance) - sum(grad_log_prob) - beta / C

    For numerical safety, ML-Agents adds EPSILON (1e-7) inside its divisions and logarithms. The code below includes
    EPSILON, so that its gradients match exactly. With EPSILON = 0 it reduces to these formulas.
    """
    std = np.exp(log_std)
    variance = std * std
    error = actions - mean
    squared_error = error * error
    log_probs = gaussian_log_probs(squared_error, std)
    loss, grad_log_prob = clipped_surrogate(log_probs, old_log_probs, scaled_advantages, clip_range)

    inverse_variance = 2 / (2 * variance + EPSILON)
    grad_mean = grad_log_prob * error * inverse_variance

    # These three lines are the three terms of grad_log_std, in the order above.
    grad_log_std = array_sum(grad_log_prob * squared_error, 0) * variance * inverse_variance**2
    grad_log_std -= array_sum(grad_log_prob, 0) * std / (std + EPSILON)
    grad_log_std -= beta / std.size * variance / (variance + EPSILON / TWO_PI_E)
    return loss, grad_mean, grad_log_std


def categorical_gradients(
    logits: Array,  # (B, K)
    mask: Array,  # (B, K): 1 where the action was allowed, and 0 where it was not
    actions: Array,  # (B,): the index of the action that was taken
    old_log_probs: Array,  # (B, 1)
    scaled_advantages: Array,  # (B, 1)
    clip_range: float,
    beta: float,
) -> tuple[float, Array]:
    """Returns one discrete branch's part of the policy loss, and `grad_logits`.

    With probs = softmax(logits), the log-probability of the action taken, and the entropy, are:

        log_prob = log(probs[action])
        entropy  = -sum(probs * log(probs)) / B

    The gradient is found first for `probs`, and then taken back through the softmax:

        grad_probs          = beta / B * (log(probs) + 1)       from the entropy bonus, for every action
        grad_probs[action] += grad_log_prob / probs[action]     from the policy loss, for the action taken
        grad_logits         = probs * (grad_probs - sum over the K actions of (probs * grad_probs))

    As ML-Agents does, the code adds EPSILON to `probs` before it takes their logarithm.
    """
    probs = masked_softmax(logits, mask)
    safe_probs = probs + EPSILON
    log_probs = np.log(safe_probs)
    taken = (np.arange(len(actions)), actions)  # indexes the action that was taken in each step
    loss, grad_log_prob = clipped_surrogate(log_probs[taken][:, None], old_log_probs, scaled_advantages, clip_range)

    grad_probs = (log_probs + probs / safe_probs) * (beta / len(actions))  # without EPSILON, probs / safe_probs is 1
    grad_probs[taken] += grad_log_prob[:, 0] / safe_probs[taken]
    grad_logits = probs * (grad_probs - array_sum(probs * grad_probs, 1, keepdims=True))
    return loss, grad_logits * mask  # the softmax ignores a masked logit, so its gradient is 0


@cache
def _critic_thread() -> ThreadPoolExecutor | None:
    """Returns a thread for the critic's gradients, or None if there are no spare CPUs for it.

    There usually are. PyTorch gets half of the CPUs, and the game, which uses the rest, is idle during an update.
    """
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()  # noqa: TID251
    torch_threads = torch.get_num_threads()
    if not cpus or cpus < 2 * torch_threads:
        return None
    return ThreadPoolExecutor(1, "critic", initializer=torch.set_num_threads, initargs=(torch_threads,))
