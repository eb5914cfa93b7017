"""What our PPO and SAC have in common. Each is ML-Agents' own trainer, with rows in place of its buffer."""

from typing import Any

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.exception import UnityTrainerException
from mlagents.trainers.torch_entities.encoders import VectorInput
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents_envs.logging_util import get_logger

from mlagents_fast.adam import FlatAdam
from mlagents_fast.choosing import Chooser, DenseChooser
from mlagents_fast.dense import Dense, has_plain_layers, is_dense
from mlagents_fast.layout import Array, Layout
from mlagents_fast.recorder import Trajectory

logger = get_logger(__name__)
SIGNAL = "extrinsic"


def _describe_path(actor: Any) -> str:
    """How much of mlagents-fast applies. The sensors decide that, so it is known only once the game has connected."""
    if is_dense(actor):
        return "takes the fast path"
    partly = f"gets the faster transport and buffer, but its networks run on {default_device()} through stock code"
    if has_plain_layers(actor):
        return f"{partly}. With --torch-device cpu they run directly, which is usually faster for a small network"
    return f"{partly}, since it has visual, variable-length or goal observations"


class Experience(list[Array]):
    """Each step, as a view of its trajectory's rows. A batch copies only the steps that are in it."""

    @property
    def num_experiences(self) -> int:
        return len(self)

    def pick(self, numbers: Array) -> Array:
        return np.array([self[number] for number in numbers.tolist()])


class OnRows(RLTrainer):
    layout: Layout

    def take_over(self, optimizers: list[str]) -> None:
        """Once the policy has been added, and so loaded. `optimizers` are attributes of ML-Agents' optimizer."""
        layout = Layout(self.policy.behavior_spec)
        is_first_team = len(self.policies) == 1
        if not is_first_team and (layout.shapes, layout.action_spec) != (self.layout.shapes, self.layout.action_spec):
            raise UnityTrainerException(
                f"The teams of {self.brain_name} share one trainer, but their sensors or actions differ: "
                f"{self.layout.shapes} and {self.layout.action_spec}, against {layout.shapes} and {layout.action_spec}."
            )
        for name in optimizers:
            setattr(self.optimizer, name, FlatAdam(getattr(self.optimizer, name)))
        actor, critic, self.layout = self.policy.actor, self.optimizer.critic, layout
        self.policy.chooser = (DenseChooser if is_dense(actor) else Chooser)(actor, self.layout)
        self.critic = Dense(critic, [critic.value_heads.value_heads[SIGNAL]]) if is_dense(critic) else None
        if is_first_team:
            logger.info(f"mlagents-fast: {self.brain_name} {_describe_path(actor)}")

    def take_in(self, trajectory: Trajectory) -> Array:
        """Counts and reports it, and returns its rewards."""
        RLTrainer._process_trajectory(self, trajectory)
        steps, layout = trajectory.steps, self.layout
        own, group = steps[:, layout.reward], steps[:, layout.group_reward]
        self._warn_if_group_reward({BufferKey.GROUP_REWARD: group})
        if self.is_training and self.policy.normalize:
            self._normalize(steps)
        rewards: Array = (own + group) * self.optimizer.reward_signals[SIGNAL].strength
        self.collected_rewards["environment"][trajectory.agent_id] += own.sum()
        self.collected_rewards[SIGNAL][trajectory.agent_id] += rewards.sum()
        if trajectory.done:
            self._update_end_episode_stats(trajectory.agent_id, self.optimizer)
        return rewards

    def _normalize(self, steps: Array) -> None:
        """A shared critic is the actor, which so counts each step twice, as it does in ML-Agents."""
        sensors: list[Any] = self.layout.observations(steps)
        for network in (self.policy.actor, self.optimizer.critic):
            for processor, sensor in zip(network.network_body.processors, sensors, strict=True):
                if isinstance(processor, VectorInput):
                    processor.update_normalization(torch.as_tensor(sensor))
        self.policy.chooser.rescale()
        if self.critic:
            self.critic.rescale()

    def values(self, rows: Array) -> Array:
        if self.critic:
            return self.critic.forward(rows[:, self.layout.observation])[0][:, 0]
        with torch.no_grad():
            values, _ = self.optimizer.critic.critic_pass([*map(torch.as_tensor, self.layout.observations(rows))])
        found: Array = values[SIGNAL].cpu().numpy()
        return found
