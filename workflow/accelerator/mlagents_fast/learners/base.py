"""What the fast PPO and SAC trainers share. Each is ML-Agents' own trainer, with rows in place of its AgentBuffer."""

from typing import Any

from mlagents.torch_utils import default_device, torch
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.exception import UnityTrainerException
from mlagents.trainers.torch_entities.encoders import VectorInput
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents_envs.logging_util import get_logger

from mlagents_fast.layout import Array, RowLayout
from mlagents_fast.learners.adam import FlatAdam
from mlagents_fast.mlp import DirectMLP, can_run_directly, is_mlp
from mlagents_fast.rollout.policy import BatchedPolicy, DirectPolicy
from mlagents_fast.rollout.trajectories import Trajectory

logger = get_logger(__name__)
EXTRINSIC = "extrinsic"  # the only reward signal on the fast path


class FastTrainer(RLTrainer):
    """The base of the fast trainers. It sets up their networks, and keeps ML-Agents' statistics of each trajectory."""

    layout: RowLayout
    direct_critic: DirectMLP | None  # None where the critic must run through PyTorch's modules

    def set_up_fast_path(self, adam_names: list[str]) -> None:
        """Creates the layout, the batched policy and the direct critic, and replaces each Adam with a `FlatAdam`.

        Call it after `add_policy`, which loads any checkpoint. `adam_names` are the attributes of `self.optimizer`
        that hold a `torch.optim.Adam`.
        """
        layout = RowLayout(self.policy.behavior_spec)
        if len(self.policies) == 1:
            logger.info(f"mlagents-fast: {self.brain_name} {_describe_path(self.policy.actor)}")
        else:
            self._check_teams_match(self.layout, layout)
        self.layout = layout
        for name in adam_names:
            setattr(self.optimizer, name, FlatAdam(getattr(self.optimizer, name)))

        actor, critic = self.policy.actor, self.optimizer.critic
        policy_class = DirectPolicy if can_run_directly(actor) else BatchedPolicy
        self.policy.batched_policy = policy_class(actor, layout)  # the environment manager finds it there
        self.direct_critic = None
        if can_run_directly(critic):
            self.direct_critic = DirectMLP(critic, [critic.value_heads.value_heads[EXTRINSIC]])

    def _check_teams_match(self, first: RowLayout, second: RowLayout) -> None:
        if (first.sensor_shapes, first.action_spec) != (second.sensor_shapes, second.action_spec):
            raise UnityTrainerException(
                f"The teams of {self.brain_name} share one trainer, but their sensors or actions differ: "
                f"{first.sensor_shapes} and {first.action_spec}, "
                f"against {second.sensor_shapes} and {second.action_spec}."
            )

    def record_trajectory(self, trajectory: Trajectory) -> Array:
        """Adds a trajectory to the step count, the observation normalizers and the reward statistics.

        Returns each step's reward for learning: the agent's plus its group's, times the reward signal's strength.
        """
        RLTrainer._process_trajectory(self, trajectory)
        steps = trajectory.steps
        agent_rewards = steps[:, self.layout.reward]
        group_rewards = steps[:, self.layout.group_reward]
        self._warn_if_group_reward({BufferKey.GROUP_REWARD: group_rewards})
        if self.is_training and self.policy.normalize:
            self._update_normalizers(steps)
        rewards: Array = (agent_rewards + group_rewards) * self.optimizer.reward_signals[EXTRINSIC].strength
        self.collected_rewards["environment"][trajectory.agent_id] += agent_rewards.sum()
        self.collected_rewards[EXTRINSIC][trajectory.agent_id] += rewards.sum()
        if trajectory.done:
            self._update_end_episode_stats(trajectory.agent_id, self.optimizer)
        return rewards

    def _update_normalizers(self, steps: Array) -> None:
        """With `shared_critic`, the actor is also the critic, and so counts each step twice, as in ML-Agents."""
        sensors = self.layout.split_observations(steps)
        for network in (self.policy.actor, self.optimizer.critic):
            for processor, observations in zip(network.network_body.processors, sensors, strict=True):
                if isinstance(processor, VectorInput):
                    processor.update_normalization(torch.as_tensor(observations))
        self.policy.batched_policy.refresh_normalization()
        if self.direct_critic:
            self.direct_critic.refresh_normalization()

    def predict_values(self, rows: Array) -> Array:
        """Returns the critic's value of each row's observation, in shape (len(rows),)."""
        if self.direct_critic:
            return self.direct_critic.forward(rows[:, self.layout.observation])[0][:, 0]
        observations = [torch.as_tensor(sensor) for sensor in self.layout.split_observations(rows)]
        with torch.no_grad():
            values_by_signal, _ = self.optimizer.critic.critic_pass(observations)
        values: Array = values_by_signal[EXTRINSIC].cpu().numpy()
        return values


def _describe_path(actor: Any) -> str:
    """Says how much of mlagents-fast applies. That depends on the sensors, so the game must have connected."""
    if can_run_directly(actor):
        return "takes the fast path"
    partly = f"gets the faster transport and buffer, but its networks run on {default_device()} through stock code"
    if is_mlp(actor):
        return f"{partly}. With --torch-device cpu they run directly, which is usually faster for a small network"
    return f"{partly}, since it has visual, variable-length or goal observations"
