"""Small PettingZoo games whose every step can be foreseen. `fault` makes each break its API in one way."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Herd(ParallelEnv):
    """Each sheep sees a bit, and must answer with it to earn 1. A wrong answer kills it.

    sheep_2 is born at step 2, with a gift of 0.5. With `wolf`, an agent of other spaces is born at step 3. The episode
    is truncated at step `steps`.
    """

    metadata = {"name": "herd"}  # noqa: RUF012

    def __init__(self, steps=5, wolf=False, generated=False, group_reward=0, fault=None):
        self.steps, self.group_reward, self.fault = steps, group_reward, fault
        self.births = {2: "sheep_2", 3: "wolf_0"} if wolf else {2: "sheep_2"}
        if not generated:
            self.possible_agents = ["sheep_0", "sheep_1", *self.births.values()]

    def observation_space(self, agent):
        if self.fault == "space":
            return spaces.Text(3)
        return spaces.Box(0, 1, (100_000 if self.fault == "huge" else 1,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (2,)) if agent == "wolf_0" else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.time, self.agents = 0, [] if self.fault == "nobody" else ["sheep_0", "sheep_1"]
        return self._observe(self.agents) if self.fault == "old" else (self._observe(self.agents), {})

    def _observe(self, agents):
        self.bits = {agent: self.random.integers(2) for agent in agents}
        return {agent: np.full(self.observation_space(agent).shape, bit) for agent, bit in self.bits.items()}

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        wrong = {agent: agent != "wolf_0" and action != self.bits[agent] for agent, action in actions.items()}
        rewards = {agent: float(not is_wrong) for agent, is_wrong in wrong.items()}
        self.agents = [agent for agent in self.agents if not wrong[agent]]
        if self.agents and (born := self.births.get(self.time)):
            self.agents.append(born)
            rewards[born] = 0.5
        observations = self._observe(self.agents)  # the dead get none
        truncations = dict.fromkeys(rewards, self.time == self.steps)
        if self.time == self.steps:
            self.agents = []
        infos = {agent: {"group_reward": self.group_reward} for agent in actions}
        return observations, rewards, wrong, truncations, infos


class Nim(AECEnv):
    """Two players take turns to take stones. Action 0 takes two, action 1 takes one, and the last stone wins.

    Each move also costs 0.125. The mask is in the info, and an illegal move raises.
    """

    metadata = {"name": "nim"}  # noqa: RUF012

    def __init__(self, stones=5, fault=None):
        self.first_stones, self.fault = stones, fault
        self.possible_agents = ["player_0", "player_1"]

    def observation_space(self, agent):
        return spaces.Box(0, self.first_stones, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return np.array([self.stones])

    def reset(self, seed=None, options=None):
        self.stones, self.agents, self.agent_selection = self.first_stones, self.possible_agents[:], "player_0"
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self._set_masks()

    def _set_masks(self):
        mask = {"no move": [0, 0], "mask size": [1, 1, 1]}.get(self.fault, [self.stones > 1, self.stones > 0])
        self.infos = {agent: {"action_mask": np.array(mask, np.int8)} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            if self.fault != "undead":
                self._was_dead_step(action)
            return
        other = self.agents[1 - self.agents.index(mover)]
        self.stones -= 2 - action
        assert self.stones >= 0, "an illegal move"
        is_won = self.stones == 0
        self._cumulative_rewards[mover] = 0
        self.rewards = {mover: is_won - 0.125, other: -float(is_won)}
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, is_won)
        self.agent_selection = other
        self._set_masks()
        if is_won and self.fault == "no dead steps":
            self.agents = []


def parallel_env(**arguments):
    return Herd(**arguments)
