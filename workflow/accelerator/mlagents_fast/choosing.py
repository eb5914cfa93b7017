"""Chooses actions for all players' agents of one behavior at once.

For one player it draws the random numbers that ML-Agents would. For several it draws once, and not once for each.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from mlagents.torch_utils import torch
from mlagents.trainers.action_info import ActionInfo
from mlagents_envs.timers import hierarchical_timer

from mlagents_fast import distributions, wire
from mlagents_fast.dense import Dense
from mlagents_fast.distributions import EPSILON, total
from mlagents_fast.layout import Array, Layout


class Actions(NamedTuple):
    continuous: Array
    discrete: Array


class Chooser:
    """Through the actor's own modules: for any network, on any device."""

    def __init__(self, actor: Any, layout: Layout) -> None:
        self.actor, self.layout = actor, layout

    def decide(self, groups: list[wire.Agents]) -> list[ActionInfo]:
        """For each player's agents. `action` holds their rows."""
        layout, sizes = self.layout, [len(group.agent_id) for group in groups]
        rows: Array = np.zeros((sum(sizes), layout.width), np.float32)
        np.concatenate([group.observations for group in groups], out=rows[:, layout.observation])
        if layout.branches:
            infos = [info for group in groups for info in group.infos]
            rows[:, layout.allowed] = wire.allowed(infos, layout.allowed.stop - layout.allowed.start)
        with hierarchical_timer("TorchPolicy.evaluate"):
            entropies = self.choose(rows).tolist()
        continuous, discrete, decided, start = rows[:, layout.continuous], rows[:, layout.discrete], [], 0
        if math.isnan(total(continuous, None)):
            raise RuntimeError("Continuous NaN action detected.")
        if self.actor.action_model.clip_action:
            continuous = np.minimum(np.maximum(continuous, -3), 3) / 3
        for group, size in zip(groups, sizes, strict=True):
            own = slice(start, start := start + size)
            actions = Actions(continuous[own], discrete[own])
            decided.append(ActionInfo(rows[own], actions, {"entropy": entropies[own]}, group.agent_id))
        return decided

    def choose(self, rows: Array) -> Array:
        """Fills in the actions and their probabilities, and returns the entropies."""
        layout = self.layout
        observations = [torch.as_tensor(sensor) for sensor in layout.observations(rows)]
        with torch.no_grad():
            action, outputs, _ = self.actor.get_action_and_stats(observations, torch.as_tensor(rows[:, layout.allowed]))
        chosen, log_probs = action.to_action_tuple(), outputs["log_probs"].to_log_probs_tuple()
        rows[:, layout.continuous], rows[:, layout.continuous_log_probs] = chosen.continuous, log_probs.continuous
        rows[:, layout.discrete], rows[:, layout.discrete_log_probs] = chosen.discrete, log_probs.discrete
        entropies: Array = outputs["entropy"].cpu().numpy()
        return entropies

    def rescale(self) -> None:
        """After the normalizers have changed."""


class DenseChooser(Chooser):
    def __init__(self, actor: Any, layout: Layout) -> None:
        super().__init__(actor, layout)
        model, heads = actor.action_model, []
        self._deterministic, self.gaussian = model._deterministic, model._continuous_distribution
        self._squashed = bool(self.gaussian and self.gaussian.tanh_squash)  # SAC's, whose deviation is a head too
        if self.gaussian:
            heads += [self.gaussian.mu, self.gaussian.log_sigma] if self._squashed else [self.gaussian.mu]
            self.log_deviation: Any = None if self._squashed else self.gaussian.log_sigma.data.numpy()
        self.network = Dense(actor, [*heads, *(model._discrete_distribution.branches if layout.branches else ())])

    def rescale(self) -> None:
        self.network.rescale()

    def choose(self, rows: Array) -> Array:
        layout, entropies = self.layout, np.zeros(len(rows), np.float32)
        outputs = iter(self.network.forward(rows[:, layout.observation]))
        if self.gaussian:
            mean = next(outputs)
            deviation = np.exp(np.minimum(np.maximum(next(outputs), -20), 2) if self._squashed else self.log_deviation)
            chosen = mean if self._deterministic else mean + torch.randn(mean.shape).numpy() * deviation
            entropies += distributions.gaussian_entropy(deviation)
            if self._squashed:  # SAC never reads the probabilities
                rows[:, layout.continuous] = chosen if self._deterministic else np.tanh(chosen)
            else:
                rows[:, layout.continuous] = chosen
                rows[:, layout.continuous_log_probs] = distributions.gaussian_log_probs((chosen - mean) ** 2, deviation)
        for number, (branch, logits) in enumerate(zip(layout.branches, outputs, strict=True)):
            chances = distributions.softmax(logits, rows[:, branch])
            logs = np.log(chances + EPSILON)
            picks = chances.argmax(1) if self._deterministic else _draw(chances)
            rows[:, layout.discrete.start + number] = picks
            rows[:, layout.discrete_log_probs.start + number] = logs[np.arange(len(rows)), picks]
            entropies -= total(chances * logs, 1)
        return entropies


def _draw(chances: Array) -> Array:
    picks: Array = torch.multinomial(torch.from_numpy(chances), 1).numpy()[:, 0]
    return picks
