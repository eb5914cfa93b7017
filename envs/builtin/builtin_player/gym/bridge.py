"""The loop between the trainer and copies of an environment. Each copy is an area."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from builtin_player.gym import Refused, masks
from builtin_player.gym.games import Agent, Game, Report
from builtin_player.gym.roster import Roster, Seat, Spaces, check_names
from builtin_player.protocol import Behavior, Step, Trainer

AREA_SEEDS = 1_000_003  # area j gets seed + j times this: a prime, so that it meets no other player's or run's seed
GROUP_REWARD = "group_reward"  # the key in an agent's info


class Previous(NamedTuple):
    """What is kept of an agent's last decision."""

    observation: Sequence[float]
    unpaid_reward: float  # the trainer ignores the reward of a first decision, so it is sent with the next step
    unpaid_group_reward: float


@dataclass
class Area:
    number: int
    game: Game
    seed: int | None  # only the first reset has a seed, as Gymnasium and PettingZoo prescribe
    playing: dict[Agent, Previous] = field(default_factory=dict)  # the agents that have decided in this episode


class Bridge:
    def __init__(self, scene: dict[str, Any], make: Callable[[], Game], areas: int, seed: int) -> None:
        random.seed(seed)  # many environments draw from these two, and not from their own generator
        np.random.seed(seed)
        self._areas = [Area(number, make(), (seed + number * AREA_SEEDS) % 2**32) for number in range(areas)]
        self._has_masks = scene["scene"] == "pettingzoo"
        game = self._areas[0].game
        if possible := game.possible_agents():
            check_names(scene, possible)
        known = possible or game.first_agents(self._areas[0].seed)
        self.roster = Roster(scene, known, lambda agent: self._spaces(game, agent))
        # An agent keeps its id from one episode to the next, as in Unity. Group 0 means no group.
        self._agent_ids: dict[tuple[int, Agent], int] = defaultdict(itertools.count().__next__)
        self._group_ids: dict[tuple[int, Behavior, int], int] = defaultdict(itertools.count(1).__next__)
        self._ended: dict[Behavior, list[Step]] = defaultdict(list)  # these two make up the next exchange
        self._asking: dict[Behavior, list[tuple[Area, Agent, Step]]] = defaultdict(list)

    def serve(self, trainer: Trainer) -> None:
        self._restart()
        while True:
            ended, asking = self._ended, self._asking
            self._ended, self._asking = defaultdict(list), defaultdict(list)
            steps = {one: ended[one] + [step for _, _, step in asking.get(one, ())] for one in asking | ended}
            reply = trainer.exchange(steps)
            if reply.reset:
                self._restart()
                continue
            actions: list[dict[Agent, Any]] = [{} for _ in self._areas]
            for behavior, deciding in asking.items():
                for (area, agent, _), numbers in zip(deciding, reply.actions[behavior], strict=True):
                    actions[area.number][agent] = self.roster.seats[agent].interface.actions.action(numbers)
            self._step(actions)

    def _restart(self) -> None:
        """Begins a new episode in every area, as the trainer asks at the start and when self-play changes teams."""
        self._group_ids.clear()  # the trainer never forgets the groupmates of an episode that it broke off
        for area in self._areas:
            self._reset(area)

    def _step(self, actions: list[dict[Agent, Any]]) -> None:
        """Steps each area, and then resets those whose episode has ended. Their next decisions go out with that end."""
        stepped = [(area, self._convert(area, area.game.step(actions[area.number]))) for area in self._areas]
        for area, converted in stepped:
            if not self._queue(area, converted):
                self._reset(area)

    def _reset(self, area: Area) -> None:
        seed, area.seed = area.seed, None
        area.playing.clear()
        if not self._queue(area, self._convert(area, area.game.reset(seed))):
            raise Refused("no agent is to act after its reset", "list the living agents in `agents`.")

    def _queue(self, area: Area, converted: list[tuple[Agent, Step]]) -> bool:
        """Adds an area's steps to the next exchange. Returns whether any of them asks for an action."""
        for agent, step in converted:
            behavior = self.roster.seats[agent].behavior
            if step.done:
                self._ended[behavior].append(step)
            else:
                self._asking[behavior].append((area, agent, step))
        return not all(step.done for _, step in converted)

    def _convert(self, area: Area, reports: list[Report]) -> list[tuple[Agent, Step]]:
        """As in Unity, an episode that ends before its first decision is never reported."""
        reported = (report for report in reports if not report.done or report.agent in area.playing)
        return [(report.agent, self._as_step(area, report)) for report in reported]

    def _as_step(self, area: Area, report: Report) -> Step:
        agent, done = report.agent, report.done
        seat = self.roster.seats.get(agent) or self.roster.add(agent, self._spaces(area.game, agent))
        previous = area.playing.pop(agent, None)
        if previous and done and report.observation is None:
            observation = previous.observation
        else:
            observation = self._vector(seat, report)

        reward = float(report.reward)
        group_reward = float(report.info.get(GROUP_REWARD, 0)) if isinstance(report.info, Mapping) else 0.0
        if previous:
            reward, group_reward = reward + previous.unpaid_reward, group_reward + previous.unpaid_group_reward
            kept = Previous(observation, 0.0, 0.0)
        else:
            kept = Previous(observation, reward, group_reward)
            reward = group_reward = 0.0

        mask: Sequence[bool] = ()
        if not done:
            area.playing[agent] = kept
            if self._has_masks:
                mask = masks.forbidden(agent, report.observation, report.info, seat.interface.actions)
        return Step(
            agent=self._agent_ids[area.number, agent],
            observation=observation,
            reward=reward,
            done=done,
            truncated=bool(report.truncated and not report.terminated),
            forbidden=mask,
            group=self._group_ids[area.number, seat.behavior, seat.team] if seat.is_grouped else 0,
            group_reward=group_reward,
        )

    def _vector(self, seat: Seat, report: Report) -> list[float]:
        if report.observation is None:
            raise Refused(f"it gives no observation for {report.agent!r}, which must act", "return one.")
        observation = masks.without_mask(report.observation) if self._has_masks else report.observation
        return seat.interface.observations.vector(observation)

    def _spaces(self, game: Game, agent: Agent) -> Spaces:
        observations, actions = game.spaces(agent)
        return masks.without_mask(observations) if self._has_masks else observations, actions
