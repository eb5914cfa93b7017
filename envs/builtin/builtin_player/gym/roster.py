"""Gives each agent what ML-Agents needs to know of it, and PettingZoo does not say: its behavior and its team."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

import numpy as np

from builtin_player.gym import Refused
from builtin_player.gym.games import Agent
from builtin_player.gym.spaces import Actions, Observations, array
from builtin_player.protocol import Behavior

DEFAULT_SETTINGS = "*"  # in a scene, it stands for each behavior that the trainer file does not name
MOST_NAMED = 12  # agents in a message
Spaces = tuple[Any, Any]  # of an agent's observations, and of its actions
Key = TypeVar("Key")


@dataclass(frozen=True)
class Interface:
    """The spaces that all agents of a behavior share, and their converters."""

    spaces: Spaces
    observations: Observations
    actions: Actions


class Seat(NamedTuple):
    """An agent's place in training. Agents of one behavior and one team share a seat."""

    behavior: Behavior
    interface: Interface
    team: int  # also where `behavior.team` keeps it from the trainer
    is_grouped: bool  # whether an area's agents of this seat are one group, as POCA needs


class Roster:
    """Seats the agents as the study's `behaviors` and `teams` say, or else by these defaults.

    Agents with equal spaces share a behavior. Without self-play, all are one team. With it, each role (such as
    `adversary` in `adversary_0`) is a team, and where all agents have one role, each of them is a team.
    """

    def __init__(self, scene: dict[str, Any], known: list[Agent], spaces_of: Callable[[Agent], Spaces]) -> None:
        """`known` are the agents that can be named before any play, and `spaces_of` gives their spaces."""
        if not known:
            raise Refused("it has no agents", "list them in possible_agents.")
        self._scene = scene
        self._named_behaviors: dict[str, list[str]] = scene.get("behaviors", {})
        self._named_teams = dict(enumerate(scene.get("teams", ())))
        self._by_role = len({_role(agent) for agent in known}) > 1
        self._default_teams = list(dict.fromkeys(map(self._side, known)))
        spaces = {agent: spaces_of(agent) for agent in known}
        self._only_behavior = scene["behavior"] if all(one == spaces[known[0]] for one in spaces.values()) else None
        self._interfaces: dict[str, Interface] = {}
        self._behaviors: dict[tuple[str, int], Behavior] = {}
        self.seats: dict[Agent, Seat] = {}

        names = {agent: self._join_behavior(agent, spaces[agent]) for agent in known}
        self._self_play = any(self._trains_with("self_play", name) for name in names.values())
        teams = {self._seat(agent, name).team for agent, name in names.items()}
        if self._self_play and len(teams) < 2:
            cause = f"self_play needs at least two teams, and its agents ({_listing(known)}) are one"
            raise Refused(cause, "divide them with environment.teams, or remove self_play from the trainer file.")

    def add(self, agent: Agent, spaces: Spaces) -> Seat:
        """Seats an agent that was not known before its birth."""
        return self._seat(agent, self._join_behavior(agent, spaces))

    def _trains_with(self, feature: str, behavior: str) -> bool:
        """Says whether the trainer file gives a behavior `self_play` or `poca`."""
        by_behavior = self._scene.get(feature, {})
        return bool(by_behavior.get(behavior, by_behavior.get(DEFAULT_SETTINGS)))

    def _join_behavior(self, agent: Agent, spaces: Spaces) -> str:
        name = self._behavior_of(agent, spaces)
        if name not in self._interfaces:
            self._interfaces[name] = Interface(spaces, Observations(spaces[0]), Actions(spaces[1]))
        elif self._interfaces[name].spaces != spaces:
            cause = f"{agent!r} has other spaces than the rest of the behavior {name!r}, so they cannot share a policy"
            raise Refused(cause, "give it a behavior of its own in environment.behaviors.")
        return name

    def _seat(self, agent: Agent, name: str) -> Seat:
        """Without self-play, ML-Agents updates the policy of only one of a behavior's teams, so it is told of none."""
        team, interface = self._team_of(agent), self._interfaces[name]
        told = team if self._self_play else 0
        if (name, told) not in self._behaviors:
            if any(name == other for other, _ in self._behaviors) and not self._trains_with("self_play", name):
                cause = f"the behavior {name!r} plays on several teams, but has no self_play"
                raise Refused(cause, "give it self_play in the trainer file, or change environment.teams.")
            sensors, actions = interface.observations.sensors, interface.actions
            self._behaviors[name, told] = Behavior(name, sensors, actions.continuous, actions.branches, told)
        self.seats[agent] = Seat(self._behaviors[name, told], interface, team, self._trains_with("poca", name))
        return self.seats[agent]

    def _behavior_of(self, agent: Agent, spaces: Spaces) -> str:
        if self._named_behaviors:
            return _match(agent, self._named_behaviors, "behaviors")
        for name, interface in self._interfaces.items():
            if interface.spaces == spaces:
                return name
        if self._only_behavior and not self._interfaces:
            return str(self._only_behavior)
        names = (re.sub(r"[^\w-]", "-", name) for name in (_role(agent), str(agent)))
        return next((name for name in names if name not in self._interfaces), f"behavior-{len(self._interfaces)}")

    def _team_of(self, agent: Agent) -> int:
        if self._named_teams:
            return _match(agent, self._named_teams, "teams")
        if not self._self_play:
            return 0
        if self._side(agent) not in self._default_teams:
            raise Refused(f"the newborn agent {agent!r} belongs to no team", "list the teams in environment.teams.")
        return self._default_teams.index(self._side(agent))

    def _side(self, agent: Agent) -> str:
        return _role(agent) if self._by_role else str(agent)

    def describe(self) -> dict[str, dict[str, Any]]:
        """Describes each behavior by its name on the wire: as the trainer sees it, and in TF-Agents' terms."""
        described = {}
        for behavior in self._behaviors.values():
            interface = self._interfaces[behavior.name]
            described[behavior.wire_name] = {
                "sensors": behavior.sensors,
                "action_spec": (behavior.continuous, behavior.branches),
                "members": [str(agent) for agent, seat in self.seats.items() if seat.behavior is behavior],
                "declared": {
                    "step_type": array("step_type", (), np.int32),
                    "reward": array("reward", (), np.float32),
                    "discount": array("discount", (), np.float32, 0, 1),
                    "observations": interface.observations.describe(),
                    "actions": interface.actions.describe(),
                },
            }
        return described


def check_names(scene: dict[str, Any], possible: list[Agent]) -> None:
    """Refuses a name or a pattern in the study's `teams` or `behaviors` that fits none of the possible agents."""
    for key, lists in (("teams", scene.get("teams", ())), ("behaviors", scene.get("behaviors", {}).values())):
        for pattern in (pattern for patterns in lists for pattern in patterns):
            if not any(_fits(agent, pattern) for agent in possible):
                cause = f"environment.{key} names {pattern!r}, and there is no such agent"
                raise Refused(cause, f"choose among its agents: {_listing(possible)}.")


def _role(agent: Agent) -> str:
    """PettingZoo names its agents ROLE_NUMBER."""
    return re.sub(r"[\W_]*\d+$", "", str(agent)) or "agent"


def _fits(agent: Agent, pattern: str) -> bool:
    return str(agent) == pattern or fnmatchcase(str(agent), pattern)


def _match(agent: Agent, lists: dict[Key, list[str]], study_key: str) -> Key:
    """Returns the key of the one list of names and patterns that has the agent."""
    found = [key for key, patterns in lists.items() if any(_fits(agent, pattern) for pattern in patterns)]
    if len(found) != 1:
        cause = f"the agent {agent!r} is in {len(found) or 'none'} of the {study_key} that the study lists"
        raise Refused(cause, f"put each agent in exactly one entry of environment.{study_key}.")
    return found[0]


def _listing(agents: Iterable[Agent]) -> str:
    names = [str(agent) for agent in agents]
    return ", ".join(names[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")
