"""ML-Agents' action distributions in NumPy, with its epsilons where it has them."""

import math

import numpy as np

from mlagents_fast.layout import Array

EPSILON = 1e-7
LOG_ROOT_2_PI, TWO_PI_E = math.log(math.sqrt(2 * math.pi)), 2 * math.pi * math.e
total = np.add.reduce  # ndarray.sum goes through Python first


def gaussian_log_probs(squared_errors: Array, deviation: Array) -> Array:
    found: Array = squared_errors / (-2 * deviation * deviation - EPSILON) - (
        np.log(deviation + EPSILON) + LOG_ROOT_2_PI
    )
    return found


def gaussian_entropy(deviation: Array) -> Array:
    """The mean over the actions, where a branch's entropy is added."""
    found: Array = total(np.log(TWO_PI_E * deviation * deviation + EPSILON), 1) * (0.5 / deviation.shape[1])
    return found


def softmax(logits: Array, allowed: Array) -> Array:
    masked = np.where(allowed, logits, np.float32(-1e8))
    weights = np.exp(masked - np.maximum.reduce(masked, 1, keepdims=True))
    weights /= total(weights, 1, keepdims=True)
    found: Array = weights
    return found
