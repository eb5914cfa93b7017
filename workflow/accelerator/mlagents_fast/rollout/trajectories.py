"""Joins each agent's steps into trajectories, by the same rules as ML-Agents' AgentProcessor."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.agent_processor import AgentManager

from mlagents_fast.layout import Array, RowLayout
from mlagents_fast.transport.wire import AgentSteps


class Trajectory(NamedTuple):
    """Consecutive steps of one agent, up to the end of its episode or up to `time_horizon` steps."""

    rows: Array  # one for each step, and a last one that holds the observation after them
    done: bool  # the episode has ended
    interrupted: bool  # a step limit ended it, which Gymnasium calls truncation
    agent_id: tuple[int, int]  # the player's worker id, and the agent's id in that player
    behavior_id: str

    @property
    def steps(self) -> Array:
        """The rows of the steps, without the last row."""
        return self.rows[:-1]


class Episode:
    """One agent's current episode. It holds the steps that are not yet part of a trajectory."""

    __slots__ = ("length", "pending_row", "rewards", "rows")

    def __init__(self) -> None:
        self.pending_row: Array | None = None  # the latest decision. Its reward comes with the next observation.
        self.rows: list[Array] = []
        self.rewards: list[tuple[float, float]] = []  # the agent's reward and its group's, for each row
        self.length = 0

    def complete_step(self, info: Any) -> bool:
        """Gives the pending decision its reward from an AgentInfoProto. Returns False if no decision was pending."""
        if self.pending_row is None:
            return False
        self.rows.append(self.pending_row)
        self.rewards.append((info.reward, info.group_reward))
        self.pending_row = None
        return True


class TrajectoryCollector(AgentManager):
    """Replaces one behavior's AgentManager. It puts a `Trajectory` of rows on the trainer's queue."""

    def __init__(self, stock_manager: AgentManager, layout: RowLayout) -> None:
        self.__dict__.update(vars(stock_manager))  # the trainer is connected to that manager's queues
        self._layout = layout
        # The keys are the worker id, and then the agent id.
        self._episodes: dict[int, dict[int, Episode]] = defaultdict(lambda: defaultdict(Episode))

    def add_experiences(
        self, decision_steps: AgentSteps, terminal_steps: AgentSteps, worker_id: int, previous_action: ActionInfo
    ) -> None:
        """Records one message from a player, and the actions that led to it."""
        episodes = self._episodes[worker_id]
        add_stat = self._stats_reporter.add_stat
        if previous_action.agent_ids:
            entropies = previous_action.outputs["entropy"]
            for agent_id, row, entropy in zip(
                previous_action.agent_ids, previous_action.action, entropies, strict=True
            ):
                episodes[agent_id].pending_row = row
                add_stat("Policy/Entropy", entropy)

        # If an agent ended two episodes in one message, ML-Agents uses the later entry.
        last_entries = {agent_id: index for index, agent_id in enumerate(terminal_steps.agent_id)}
        for agent_id, index in last_entries.items():
            episode = episodes.pop(agent_id, None)
            if episode and episode.complete_step(terminal_steps.infos[index]):
                self._queue_trajectory(episode, (worker_id, agent_id), terminal_steps, index)
                add_stat("Environment/Episode Length", episode.length)

        for index, agent_id in enumerate(decision_steps.agent_id):
            episode = episodes[agent_id]
            if episode.complete_step(decision_steps.infos[index]):
                episode.length += 1  # only here, because ML-Agents does not count an episode's last step
                if len(episode.rows) >= self._max_trajectory_length:
                    self._queue_trajectory(episode, (worker_id, agent_id), decision_steps, index)

    def _queue_trajectory(self, episode: Episode, agent_id: tuple[int, int], latest: AgentSteps, index: int) -> None:
        """Moves the episode's steps to the trainer. Entry `index` of `latest` has the observation after them."""
        layout = self._layout
        info = latest.infos[index]
        rows = np.array([*episode.rows, episode.rows[-1]])
        rows[:-1, layout.reward : layout.group_reward + 1] = episode.rewards
        rows[-2, layout.done] = info.done
        rows[-1, layout.observation] = latest.observations[index]
        episode.rows = []
        episode.rewards = []
        interrupted = info.done and info.max_step_reached
        self.trajectory_queue.put(Trajectory(rows, info.done, interrupted, agent_id, self._behavior_id))

    def end_episode(self) -> None:
        """Drops the unfinished episodes after a reset. As in ML-Agents, those that have no complete step yet stay."""
        for episodes in self._episodes.values():
            for agent_id, episode in list(episodes.items()):
                if episode.length:
                    del episodes[agent_id]
