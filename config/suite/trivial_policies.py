"""Usage: python trivial_policies.py ID...

Prints the mean return of two policies that learn nothing: random actions, and doing nothing. The suite's goals are
measured from the better of the two. It needs `pip install "gymnasium[box2d,mujoco]==1.3.0"`.
"""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

EPISODES = 100


def mean_return(environment: Any, choose_action: Callable[[], Any]) -> float:
    """Plays one episode for each of the first seeds."""
    total = 0.0
    for seed in range(EPISODES):
        environment.reset(seed=seed)
        is_over = False
        while not is_over:
            _, reward, terminated, truncated, _ = environment.step(choose_action())
            total += reward
            is_over = terminated or truncated
    return total / EPISODES


def main(name: str) -> None:
    """Prints one task's line. To do nothing is to send zeros, which for a discrete action is its first choice."""
    environment = gymnasium.make(name)
    space = environment.action_space
    space.seed(0)
    nothing = np.zeros(space.shape, space.dtype)[()]
    random_return, idle_return = mean_return(environment, space.sample), mean_return(environment, lambda: nothing)
    print(f"{name}: random {random_return:.0f}, doing nothing {idle_return:.0f}", flush=True)


if __name__ == "__main__":
    for task in sys.argv[1:]:
        main(task)
