"""Lets a run's models play one team against a fixed opponent on the others, and counts the games that they win."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness import episodes
from harness.contract import Play, Played
from harness.episodes import EpisodeTracker, Model, Seat
from harness.opponents import Opponent
from harness.players import ConfiguredEnvironment, behavior_name, team_of


@dataclass
class Game:
    """One game, as one agent or one group of agents plays it."""

    counts: bool
    agents: set[int] = field(default_factory=set)  # those that are still in it
    length: int = 0
    result: int | None = None  # 1 for a win, 0 for a draw and -1 for a loss


@dataclass
class MatchTracker(EpisodeTracker):
    """Also records the results of the first `wanted` games to start.

    The rule is that of ML-Agents' ELO. A game ends with the last agent of a group, and the sign of the final reward,
    with the group's, says who won. A game that is interrupted, or cut at `max_steps`, is a draw.
    """

    games: list[Game] = field(default_factory=list)  # those that count
    _by_agent: dict[int, Game] = field(default_factory=dict)
    _by_group: dict[int, Game] = field(default_factory=dict)

    @property
    def has_running_episode(self) -> bool:
        return super().has_running_episode or any(game.result is None for game in self.games)

    @property
    def is_stuck(self) -> bool:
        return super().is_stuck or any(game.length > self.max_steps for game in self._by_agent.values())

    @property
    def done(self) -> bool:
        return len(self.games) == self.wanted and super().done

    def forget_agents(self) -> None:
        super().forget_agents()
        self._by_agent.clear()
        self._by_group.clear()

    def advance(self, decision_steps: Any, terminal_steps: Any, model: Model) -> tuple[Any, bool]:
        final_rewards = np.where(terminal_steps.interrupted, 0, terminal_steps.reward + terminal_steps.group_reward)
        for agent, reward in zip(terminal_steps.agent_id, final_rewards, strict=True):
            if game := self._by_agent.pop(agent, None):
                game.agents.remove(agent)
                if not game.agents and game.result is None:
                    game.result = int(reward > 0) - int(reward < 0)
        deciding = [self._game_of(*pair) for pair in zip(decision_steps.agent_id, decision_steps.group_id, strict=True)]
        for game in {id(game): game for game in deciding}.values():
            game.length += 1
            if game.length > self.max_steps and game.result is None:
                game.result = 0
        actions, has_moved = super().advance(decision_steps, terminal_steps, model)
        return actions, has_moved or any(game.counts and game.result is None for game in deciding)

    def _game_of(self, agent: int, group: int) -> Game:
        """Returns the agent's game. A new agent joins the game of its group, or starts one. Group 0 means none."""
        if agent not in self._by_agent:
            game = self._by_group.get(group) if group else None
            if not (game and game.agents):
                game = self._by_group[group] = Game(counts=len(self.games) < self.wanted)
                if game.counts:
                    self.games.append(game)
            game.agents.add(agent)
            self._by_agent[agent] = game
        return self._by_agent[agent]

    def result(self) -> Played:
        return replace(super().result(), games=[game.result or 0 for game in self.games])


def play(
    player: ConfiguredEnvironment, models: dict[str, Model], opponent: Opponent, request: Play
) -> dict[str, Played]:
    """Plays half of the games as each team in turn, since one side may have an advantage, such as the first move.

    In a game that turns out to have one team, nobody can be beaten, so the results have returns and no games.
    """
    games_per_team = math.ceil(request.episodes / 2)
    sides: dict[int, dict[str, Played]] = {}
    player.begin()
    while unplayed := {team_of(name) for name in player.behavior_specs} - sides.keys():
        if sides:
            player.reset()
        team = min(unplayed)
        sides[team] = _play_as(team, player, models, opponent, replace(request, episodes=games_per_team))
    names = sorted({name for side in sides.values() for name in side})
    results = {name: _joined([side[name] for side in sides.values() if name in side]) for name in names}
    if len(sides) == 1:
        return {name: replace(played, games=None) for name, played in results.items()}
    return results


def _play_as(
    team: int, player: ConfiguredEnvironment, models: dict[str, Model], opponent: Opponent, request: Play
) -> dict[str, Played]:
    """Plays the requested games with the run's models as `team`, and with the opponent as every other team."""
    ours: dict[str, EpisodeTracker] = {}

    def seat(wire_name: str, spec: Any) -> Seat | None:
        name = behavior_name(wire_name)
        if team_of(wire_name) != team:
            return Seat(EpisodeTracker(0, request.max_episode_steps, spec.action_spec), opponent(name, spec))
        if name not in models:
            return None
        ours[name] = MatchTracker(request.episodes, request.max_episode_steps, spec.action_spec)
        return Seat(ours[name], models[name])

    episodes.step_until_done(player, seat, lambda: [name for name, tracker in ours.items() if not tracker.done])
    return {name: tracker.result() for name, tracker in ours.items()}


def _joined(parts: list[Played]) -> Played:
    """Adds up what one behavior played as different teams."""
    return Played(
        returns=[value for part in parts for value in part.returns],
        lengths=[length for part in parts for length in part.lengths],
        cut=sum(part.cut for part in parts),
        discrete=[np.sum(counts, axis=0).tolist() for counts in zip(*(part.discrete for part in parts), strict=True)],
        continuous=[np.sum(bins, axis=0).tolist() for bins in zip(*(part.continuous for part in parts), strict=True)],
        games=[result for part in parts for result in part.games or ()],
    )
