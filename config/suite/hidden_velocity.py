"""The suite's memory task, which RL Baselines3 Zoo calls CartPoleNoVel-v1."""

from typing import Any

import gymnasium
import numpy as np

POSITIONS_ONLY = np.array([1, 0, 1, 0], np.float32)  # position, velocity, angle, angular velocity


def cartpole() -> Any:
    """Returns Gymnasium's CartPole-v1 with both velocities set to zero in its observations."""
    environment = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(environment, lambda seen: seen * POSITIONS_ONLY, None)
