"""Usage: python trivial_teams.py

Prints how well a policy that learns nothing does in the suite's two PettingZoo tasks. It always takes the first action
that is allowed. It needs `pip install pettingzoo==1.27.0 mpe2==1.1.1 pygame-ce`.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from mpe2 import simple_spread_v3
from pettingzoo.classic import connect_four_v3

SPREAD_EPISODES = 100
CONNECT_FOUR_GAMES = 10_000


def play(environment: Any, seed: int, random_agents: Collection[str] = ()) -> dict[str, float]:
    """Plays one episode, and returns each agent's return."""
    environment.reset(seed=seed)
    generator = np.random.default_rng(seed)
    returns = dict.fromkeys(environment.agents, 0.0)
    for agent in environment.agent_iter():
        observation, reward, terminated, truncated, _ = environment.last()
        returns[agent] += reward
        allowed = np.flatnonzero(observation["action_mask"]) if isinstance(observation, dict) else [0]
        if terminated or truncated:
            environment.step(None)
        else:
            environment.step(generator.choice(allowed) if agent in random_agents else allowed[0])
    return returns


def main() -> None:
    """In Connect Four the policy has the first move in half of the games, as a model has in evaluation."""
    spread = simple_spread_v3.env()
    idle_return = np.mean([list(play(spread, seed).values()) for seed in range(SPREAD_EPISODES)])
    print(f"Simple Spread: doing nothing returns {idle_return:.1f} for each agent", flush=True)

    board, wins = connect_four_v3.env(), 0
    for seed in range(CONNECT_FOUR_GAMES):
        opponent = board.possible_agents[seed % 2]
        wins += play(board, seed, [opponent])[opponent] < 0
    print(f"Connect Four: the first free column wins {wins / CONNECT_FOUR_GAMES:.2f} of its games against random moves")


if __name__ == "__main__":
    main()
