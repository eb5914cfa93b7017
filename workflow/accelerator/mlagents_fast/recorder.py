"""Joins each agent's decisions into trajectories, by the rules of ML-Agents' AgentProcessor."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.agent_processor import AgentManager

from mlagents_fast.layout import Array, Layout
from mlagents_fast.wire import Agents


class Trajectory(NamedTuple):
    rows: Array  # of its steps, and one more that has the observation after them
    done: bool
    interrupted: bool
    agent_id: tuple[int, int]
    behavior_id: str

    @property
    def steps(self) -> Array:
        return self.rows[:-1]


class Episode:
    __slots__ = ("length", "pending", "rewards", "rows")

    def __init__(self) -> None:
        self.pending: Array | None = None  # the decision whose reward is still to come
        self.rows: list[Array] = []
        self.rewards: list[tuple[float, float]] = []  # its own, and its group's
        self.length = 0

    def reward(self, info: Any) -> bool:
        """False if no decision was waiting for one."""
        if self.pending is None:
            return False
        self.rows.append(self.pending)
        self.rewards.append((info.reward, info.group_reward))
        self.pending = None
        return True


class Recorder(AgentManager):
    def __init__(self, stock: AgentManager, layout: Layout) -> None:
        """Takes that one's place, and its queues."""
        self.__dict__.update(vars(stock))
        self._layout = layout
        self._episodes: dict[int, dict[int, Episode]] = defaultdict(lambda: defaultdict(Episode))  # by player and agent

    def add_experiences(self, asking: Agents, ended: Agents, player: int, decided: ActionInfo) -> None:
        episodes, report = self._episodes[player], self._stats_reporter.add_stat
        if decided.agent_ids:
            for agent, row, entropy in zip(decided.agent_ids, decided.action, decided.outputs["entropy"], strict=True):
                episodes[agent].pending = row
                report("Policy/Entropy", entropy)
        for agent, at in {agent: at for at, agent in enumerate(ended.agent_id)}.items():
            if (episode := episodes.pop(agent, None)) and episode.reward(ended.infos[at]):
                self._publish(episode, (player, agent), ended, at)
                report("Environment/Episode Length", episode.length)
        for at, agent in enumerate(asking.agent_id):
            if (episode := episodes[agent]).reward(asking.infos[at]):
                episode.length += 1  # ML-Agents does not count an episode's last step
                if len(episode.rows) >= self._max_trajectory_length:
                    self._publish(episode, (player, agent), asking, at)

    def _publish(self, episode: Episode, agent: tuple[int, int], agents: Agents, at: int) -> None:
        layout, info = self._layout, agents.infos[at]
        rows = np.array([*episode.rows, episode.rows[-1]])
        rows[:-1, layout.reward : layout.group_reward + 1] = episode.rewards
        rows[-2, layout.done], rows[-1, layout.observation] = info.done, agents.observations[at]
        episode.rows, episode.rewards = [], []
        interrupted = info.done and info.max_step_reached
        self.trajectory_queue.put(Trajectory(rows, info.done, interrupted, agent, self._behavior_id))

    def end_episode(self) -> None:
        """ML-Agents forgets only the agents that have had a reward since their episode began."""
        for episodes in self._episodes.values():
            for agent in [agent for agent, episode in episodes.items() if episode.length]:
                del episodes[agent]
