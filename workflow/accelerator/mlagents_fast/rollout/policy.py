"""Chooses the actions of one behavior's agents, for all waiting players in one forward pass.

With one player, this draws the same random numbers as ML-Agents. With several it draws once for all of them, where
ML-Agents draws once for each.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from mlagents.torch_utils import torch
from mlagents.trainers.action_info import ActionInfo
from mlagents_envs.timers import hierarchical_timer

from mlagents_fast.distributions import EPSILON, array_sum, gaussian_entropy, gaussian_log_probs, masked_softmax
from mlagents_fast.layout import Array, RowLayout
from mlagents_fast.mlp import DirectMLP
from mlagents_fast.transport import wire

# These limits are ML-Agents'.
ACTION_CLIP = 3  # PPO's continuous actions are clipped to plus or minus this, and then scaled to [-1, 1]
LOG_STD_MIN, LOG_STD_MAX = -20, 2  # for SAC


class EnvActions(NamedTuple):
    """The actions as they are sent to a player, with a row for each agent."""

    continuous: Array
    discrete: Array


class BatchedPolicy:
    """Samples actions through the actor's PyTorch modules. It works for any network, on any device."""

    def __init__(self, actor: Any, layout: RowLayout) -> None:
        self.actor = actor
        self.layout = layout

    def get_actions(self, requests: list[wire.AgentSteps]) -> list[ActionInfo]:
        """Returns one ActionInfo for each player. `requests` holds each player's agents that ask for a decision.

        In an ActionInfo, `env_action` is for the player. `action` holds the agents' new rows, which have the
        observation, the mask, the action and its log-probability, and still lack the reward.
        """
        layout = self.layout
        counts = [len(agents.agent_id) for agents in requests]
        rows: Array = np.zeros((sum(counts), layout.width), np.float32)
        np.concatenate([agents.observations for agents in requests], out=rows[:, layout.observation])
        if layout.branch_masks:
            infos = [info for agents in requests for info in agents.infos]
            rows[:, layout.action_mask] = wire.action_masks(infos, layout.action_mask.stop - layout.action_mask.start)
        with hierarchical_timer("TorchPolicy.evaluate"):
            entropies = self.sample_actions(rows).tolist()

        continuous = rows[:, layout.continuous_actions]
        discrete = rows[:, layout.discrete_actions]
        if math.isnan(array_sum(continuous, None)):
            raise RuntimeError("Continuous NaN action detected.")
        if self.actor.action_model.clip_action:
            continuous = np.minimum(np.maximum(continuous, -ACTION_CLIP), ACTION_CLIP) / ACTION_CLIP

        action_infos = []
        start = 0
        for agents, count in zip(requests, counts, strict=True):
            span = slice(start, start + count)
            env_actions = EnvActions(continuous[span], discrete[span])
            action_infos.append(ActionInfo(rows[span], env_actions, {"entropy": entropies[span]}, agents.agent_id))
            start += count
        return action_infos

    def sample_actions(self, rows: Array) -> Array:
        """Writes an action and its log-probability into each row, and returns the policy's entropy for each row."""
        layout = self.layout
        observations = [torch.as_tensor(sensor) for sensor in layout.split_observations(rows)]
        masks = torch.as_tensor(rows[:, layout.action_mask])
        with torch.no_grad():
            action, outputs, _ = self.actor.get_action_and_stats(observations, masks)
        actions = action.to_action_tuple()
        log_probs = outputs["log_probs"].to_log_probs_tuple()
        rows[:, layout.continuous_actions] = actions.continuous
        rows[:, layout.discrete_actions] = actions.discrete
        rows[:, layout.continuous_log_probs] = log_probs.continuous
        rows[:, layout.discrete_log_probs] = log_probs.discrete
        entropies: Array = outputs["entropy"].cpu().numpy()
        return entropies

    def refresh_normalization(self) -> None:
        """Does nothing here, because PyTorch's modules read the observation normalizers themselves."""


class DirectPolicy(BatchedPolicy):
    """Samples actions from an MLP on the CPU, with `DirectMLP` and NumPy in place of PyTorch's modules."""

    def __init__(self, actor: Any, layout: RowLayout) -> None:
        super().__init__(actor, layout)
        model = actor.action_model
        self._deterministic = model._deterministic
        self.gaussian = model._continuous_distribution  # None if there are no continuous actions
        # SAC squashes its actions with tanh, and has a head for log_std. In PPO, log_std is a plain parameter.
        self._squashed = bool(self.gaussian and self.gaussian.tanh_squash)
        heads = []
        if self._squashed:
            heads += [self.gaussian.mu, self.gaussian.log_sigma]
        elif self.gaussian:
            heads.append(self.gaussian.mu)
            self.log_std: Array = self.gaussian.log_sigma.data.numpy()  # a view, so it follows the updates
        if layout.branch_masks:
            heads += model._discrete_distribution.branches
        self.mlp = DirectMLP(actor, heads)

    def refresh_normalization(self) -> None:
        """Takes over the observation normalizers' new mean and variance."""
        self.mlp.refresh_normalization()

    def sample_actions(self, rows: Array) -> Array:
        """Writes an action and its log-probability into each row, and returns the policy's entropy for each row."""
        layout = self.layout
        entropies = np.zeros(len(rows), np.float32)
        head_outputs = iter(self.mlp.forward(rows[:, layout.observation]))

        if self.gaussian:
            mean = next(head_outputs)
            if self._squashed:
                std = np.exp(np.minimum(np.maximum(next(head_outputs), LOG_STD_MIN), LOG_STD_MAX))
            else:
                std = np.exp(self.log_std)
            actions = mean if self._deterministic else mean + torch.randn(mean.shape).numpy() * std
            entropies += gaussian_entropy(std)
            if self._squashed:  # SAC never reads the stored log-probabilities
                rows[:, layout.continuous_actions] = actions if self._deterministic else np.tanh(actions)
            else:
                rows[:, layout.continuous_actions] = actions
                rows[:, layout.continuous_log_probs] = gaussian_log_probs((actions - mean) ** 2, std)

        for branch, mask_columns in enumerate(layout.branch_masks):
            probs = masked_softmax(next(head_outputs), rows[:, mask_columns])
            log_probs = np.log(probs + EPSILON)
            if self._deterministic:
                actions = probs.argmax(1)
            else:
                actions = torch.multinomial(torch.from_numpy(probs), 1).numpy()[:, 0]
            rows[:, layout.discrete_actions.start + branch] = actions
            rows[:, layout.discrete_log_probs.start + branch] = log_probs[np.arange(len(rows)), actions]
            entropies -= array_sum(probs * log_probs, 1)
        return entropies
