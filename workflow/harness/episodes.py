"""Lets models play a fixed number of episodes, and keeps each one's return, length and actions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.contract import Play, Played
from harness.job import Failure
from harness.players import Player, behavior_name

BINS = np.linspace(-1, 1, 11)  # of a continuous action
MOST_IDLE_STEPS = 10_000  # of the player, in which no counted episode moves
Model = Callable[[Any, list[int]], Any]  # from DecisionSteps and each agent's steps so far to ActionTuple


@dataclass
class Episode:
    total: float = 0.0
    length: int = 0
    cut: bool = False
    over: bool = False


@dataclass
class Tally:
    """One behavior's episodes. Those that start first count: taking the first to end would favour short ones."""

    wanted: int
    most_steps: int
    spec: Any
    episodes: list[Episode] = field(default_factory=list)
    playing: dict[int, Episode] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._discrete = [np.zeros(size, int) for size in self.spec.discrete_branches]
        self._continuous = [np.zeros(len(BINS) - 1, int) for _ in range(self.spec.continuous_size)]

    @property
    def open(self) -> bool:
        return not all(episode.over for episode in self.episodes)

    @property
    def done(self) -> bool:
        return len(self.episodes) == self.wanted and not self.open

    def advance(self, asking: Any, ended: Any, model: Model) -> tuple[Any, bool]:
        """Returns the actions for the agents that ask, and whether a counted episode took one."""
        for agent, reward in zip(ended.agent_id, ended.reward + ended.group_reward, strict=True):
            if (episode := self.playing.pop(agent, None)) and not episode.over:
                episode.total, episode.over = episode.total + float(reward), True
        if not len(asking):
            return None, False
        rewards = asking.reward + asking.group_reward
        episodes = [self._at_decision(*pair) for pair in zip(asking.agent_id, rewards, strict=True)]
        actions = model(asking, [episode.length for episode in episodes])
        counted = [not episode.over for episode in episodes]
        for counts, chosen in zip(self._discrete, actions.discrete[counted].T, strict=True):
            counts += np.bincount(chosen, minlength=len(counts))
        for counts, chosen in zip(self._continuous, actions.continuous[counted].T, strict=True):
            counts += np.histogram(np.clip(chosen, -1, 1), BINS)[0]
        for episode in episodes:
            episode.length += 1
        return actions, any(counted)

    def _at_decision(self, agent: int, reward: float) -> Episode:
        if agent not in self.playing:
            self.playing[agent] = Episode(over=len(self.episodes) == self.wanted)
            if not self.playing[agent].over:
                self.episodes.append(self.playing[agent])
        episode = self.playing[agent]
        if episode.length and not episode.over:  # like the trainer, we count no reward before the first action
            episode.total += float(reward)
            episode.cut = episode.over = episode.length == self.most_steps
        return episode

    def result(self) -> Played:
        return Played(
            returns=[episode.total for episode in self.episodes],
            lengths=[self.most_steps if episode.cut else episode.length for episode in self.episodes],
            cut=sum(episode.cut for episode in self.episodes),
            discrete=[counts.tolist() for counts in self._discrete],
            continuous=[counts.tolist() for counts in self._continuous],
        )


def play(player: Player, models: Mapping[str, Model], episodes: int, most_steps: int) -> dict[str, Played]:
    """Each behavior plays `episodes`. One that has not ended after `most_steps` is cut there, and still counts."""
    player.begin()
    tallies: dict[str, Tally] = {}
    idle = 0
    while True:
        idle += 1
        for wire_name, spec in player.behavior_specs.items():
            if (name := behavior_name(wire_name)) in models:
                if name not in tallies:
                    tallies[name] = Tally(episodes, most_steps, spec.action_spec)
                asking, ended = player.get_steps(wire_name)
                actions, moved = tallies[name].advance(asking, ended, models[name])
                idle = 0 if moved else idle
                if actions:
                    player.set_actions(wire_name, actions)
        if not (waiting := [name for name in models if not (name in tallies and tallies[name].done)]):
            return {name: tally.result() for name, tally in tallies.items()}
        if idle > MOST_IDLE_STEPS:
            raise Failure(f"no agent of {waiting[0]} asked for a decision in {MOST_IDLE_STEPS:,} steps")
        stuck = any(episode.cut for tally in tallies.values() for episode in tally.playing.values())
        if stuck and not any(tally.open for tally in tallies.values()):
            for tally in tallies.values():
                tally.playing.clear()
            player.reset()
        else:
            player.step()


def evaluate(launcher: str, port: int, models: Mapping[str, Model], asked: Play) -> dict[str, Played]:
    """In a player of its own, so that every configuration of a seed meets the same episodes."""
    player = Player(launcher, port, asked.seed or 0, asked.settings)
    try:
        return play(player, models, asked.episodes, asked.max_episode_steps)
    finally:
        player.close()
