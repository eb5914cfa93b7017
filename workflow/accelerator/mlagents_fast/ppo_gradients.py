"""TorchPPOOptimizer.update for dense networks, with the gradients by hand. A test holds them against autograd.

The loss is the policy's, plus half the critic's, less beta times the entropy. Counts are made float32, since
dividing by a large Python int would make an array float64.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from mlagents.torch_utils import torch

from mlagents_fast import distributions
from mlagents_fast.choosing import DenseChooser
from mlagents_fast.dense import Dense, Tape
from mlagents_fast.distributions import EPSILON, TWO_PI_E, total
from mlagents_fast.layout import Array

WORTH_A_THREAD = 20_000_000  # rows times weights: a few milliseconds


@cache
def _helper() -> ThreadPoolExecutor | None:
    """PyTorch is usually given half the CPUs, and the players on the other half stand still during an update."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1  # noqa: TID251
    threads = torch.get_num_threads()
    return ThreadPoolExecutor(1, "critic", torch.set_num_threads, (threads,)) if 2 * threads <= cpus else None


def update(stock: Any, chooser: DenseChooser, critic: Dense, rows: Array, step: int) -> dict[str, float]:
    schedules = stock.decay_learning_rate, stock.decay_epsilon, stock.decay_beta
    rate, epsilon, beta = (schedule.get_value(step) for schedule in schedules)
    helper = _helper() if len(rows) * critic.weights >= WORTH_A_THREAD else None
    aside = helper.submit(_critic, critic, chooser, rows) if helper else None
    policy_loss = _actor(chooser, rows, epsilon, beta)
    value_loss = aside.result() if aside else _critic(critic, chooser, rows)
    stock.optimizer.param_groups[0]["lr"] = rate
    stock.optimizer.step()
    return {
        "Losses/Policy Loss": abs(policy_loss),
        "Losses/Value Loss": value_loss,
        "Policy/Learning Rate": rate,
        "Policy/Epsilon": epsilon,
        "Policy/Beta": beta,
    }


def _critic(critic: Dense, chooser: DenseChooser, rows: Array) -> float:
    """ML-Agents 1.1.0 stores the returns over the old values, so its clipping of this loss never has an effect."""
    layout, tape = chooser.layout, Tape()
    (errors,) = critic.forward(rows[:, layout.observation], tape)
    errors -= rows[:, layout.target, None]
    critic.backward(tape, [errors / np.float32(len(rows))])
    return float(total(errors * errors, None)) / len(rows)


def _actor(chooser: DenseChooser, rows: Array, epsilon: float, beta: float) -> float:
    layout, tape, gradients, loss = chooser.layout, Tape(), [], 0.0
    outputs = iter(chooser.network.forward(rows[:, layout.observation], tape))
    # Each action has a ratio of its own, and the loss is the mean over all of them.
    weights = rows[:, layout.advantage, None] / np.float32(len(rows) * (layout.log_probs.stop - layout.log_probs.start))

    def pull(log_probs: Array, old: Array) -> Array:
        """The loss's gradient for those, negated."""
        nonlocal loss
        ratios = np.exp(log_probs - old)
        free, clipped = ratios * weights, np.minimum(np.maximum(ratios, 1 - epsilon), 1 + epsilon) * weights
        loss -= float(total(np.minimum(free, clipped), None))
        return np.where(free <= clipped, free, np.float32(0))

    if chooser.gaussian:
        errors, deviation = rows[:, layout.continuous] - next(outputs), np.exp(chooser.log_deviation)
        squares, variance = errors * errors, deviation * deviation
        pulls = pull(distributions.gaussian_log_probs(squares, deviation), rows[:, layout.continuous_log_probs])
        precision = 2 / (2 * variance + EPSILON)
        gradients.append(pulls * errors * -precision)
        own = total(pulls, 0) * deviation / (deviation + EPSILON) - total(pulls * squares, 0) * variance * precision**2
        own -= beta / deviation.size * variance / (variance + EPSILON / TWO_PI_E)
        chooser.gaussian.log_sigma.grad.numpy()[:] = own
    for number, (branch, logits) in enumerate(zip(layout.branches, outputs, strict=True)):
        chances = distributions.softmax(logits, allowed := rows[:, branch])
        logs = np.log(padded := chances + EPSILON)
        taken = np.arange(len(rows)), rows[:, layout.discrete.start + number].astype(np.intp)
        pulls = pull(logs[taken][:, None], rows[:, layout.discrete_log_probs.start + number, None])
        slopes = (logs + chances / padded) * (beta / len(rows))  # for the chances
        slopes[taken] -= pulls[:, 0] / padded[taken]
        slopes -= total(slopes * chances, 1, keepdims=True)
        gradients.append(slopes * chances * allowed)
    chooser.network.backward(tape, gradients)
    return loss
