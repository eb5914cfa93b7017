"""One form for the three APIs: Gymnasium's, and PettingZoo's Parallel and turn-taking (AEC) ones."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from builtin_player.gym import Refused

Agent = Hashable  # the environment's own name for it


class Report(NamedTuple):
    """What a game says of an agent that must act next, or whose episode has ended."""

    agent: Agent
    observation: Any  # at the end of an episode, None means that the environment has none to give
    reward: float  # since the agent's previous report
    terminated: bool = False
    truncated: bool = False
    info: Any = None

    @property
    def done(self) -> bool:
        return bool(self.terminated or self.truncated)


class Game(ABC):
    """One copy of an environment. Its episode is over when a step reports no agent that must act."""

    @abstractmethod
    def possible_agents(self) -> list[Agent]:
        """All agents that can ever take part. It is empty if the environment makes up their names as it goes."""

    def first_agents(self, seed: int | None) -> list[Agent]:
        """The agents with which an episode begins. This may reset the environment."""
        return self.possible_agents()

    @abstractmethod
    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        """The agent's observation space and action space."""

    @abstractmethod
    def reset(self, seed: int | None) -> list[Report]: ...

    @abstractmethod
    def step(self, actions: dict[Agent, Any]) -> list[Report]:
        """`actions` has one for each agent that the last reports asked to act."""


def _values(returned: Any, method: str, names: str, library: str) -> tuple[Any, ...]:
    """Checks that a method has returned the values that `names` lists."""
    count = len(names.split(", "))
    if not (isinstance(returned, tuple) and len(returned) == count):
        cause = f"its {method} does not return {'two' if count == 2 else 'five'} values"
        raise Refused(cause, f"return ({names}), as {library} does.")
    return returned


class GymnasiumGame(Game):
    """A game of one agent. Its `info` is not read."""

    AGENT = "agent"

    def __init__(self, environment: Any) -> None:
        self._environment = environment

    def possible_agents(self) -> list[Agent]:
        return [self.AGENT]

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self._environment.observation_space, self._environment.action_space

    def reset(self, seed: int | None) -> list[Report]:
        observation, _ = _values(self._environment.reset(seed=seed), "reset", "observation, info", "Gymnasium")
        return [Report(self.AGENT, observation, 0.0)]

    def step(self, actions: dict[Agent, Any]) -> list[Report]:
        returned = self._environment.step(actions[self.AGENT])
        values = _values(returned, "step", "observation, reward, terminated, truncated, info", "Gymnasium")
        return [Report(self.AGENT, *values[:4])]


class PettingZooGame(Game):
    """What PettingZoo's two APIs share. `max_cycles` truncates an episode once each agent has acted so many times."""

    def __init__(self, environment: Any, max_cycles: int | None) -> None:
        self._environment = environment
        self._max_cycles = max_cycles
        self._cycles = 0

    def possible_agents(self) -> list[Agent]:
        return list(getattr(self._environment, "possible_agents", ()))

    def first_agents(self, seed: int | None) -> list[Agent]:
        self._environment.reset(seed=seed)
        return list(self._environment.agents)

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        try:
            return self._environment.observation_space(agent), self._environment.action_space(agent)
        except (AttributeError, KeyError, TypeError) as error:
            fix = "give it the methods observation_space(agent) and action_space(agent)."
            raise Refused(f"it has no spaces for the agent {agent!r} ({error})", fix) from error


class ParallelGame(PettingZooGame):
    """A game in which all living agents act at once."""

    def reset(self, seed: int | None) -> list[Report]:
        self._cycles = 0
        returned = self._environment.reset(seed=seed)
        observations, infos = self._dictionaries(returned, "reset", "observations, infos")
        agents = self._environment.agents
        return [Report(agent, observations.get(agent), 0.0, info=infos.get(agent)) for agent in agents]

    def step(self, actions: dict[Agent, Any]) -> list[Report]:
        self._cycles += 1
        returned = self._environment.step(dict(actions))
        names = "observations, rewards, terminations, truncations, infos"
        observations, rewards, terminations, truncations, infos = self._dictionaries(returned, "step", names)
        living = dict.fromkeys(self._environment.agents)
        reports = []
        for agent in actions | living:  # those that acted, and the newborn
            truncated = truncations.get(agent, False)
            terminated = terminations.get(agent, False) or (agent not in living and not truncated)
            truncated = truncated or self._cycles == self._max_cycles
            observation, reward = observations.get(agent), rewards.get(agent, 0.0)
            reports.append(Report(agent, observation, reward, terminated, truncated, infos.get(agent)))
        return reports

    @staticmethod
    def _dictionaries(returned: Any, method: str, names: str) -> tuple[Any, ...]:
        values = _values(returned, method, names, "PettingZoo's Parallel API")
        for name, value in zip(names.split(", "), values, strict=True):
            if not isinstance(value, Mapping):
                cause = f"its {method} returns {name} as a {type(value).__name__}"
                raise Refused(cause, "return a dictionary with an entry for each agent.")
        return values


class TurnBasedGame(PettingZooGame):
    """A game in which one agent acts at a time.

    An agent is reported when its turn comes, with all its rewards since it last acted. So the loser of a board game
    gets its -1 for its own last move, although the winner moved after it.
    """

    def __init__(self, environment: Any, max_cycles: int | None) -> None:
        super().__init__(environment, max_cycles)
        self._waiting: dict[Agent, None] = {}  # the agents that have acted, and have not been reported since
        self._moved_in_cycle: set[Agent] = set()

    def reset(self, seed: int | None) -> list[Report]:
        self._cycles, self._waiting, self._moved_in_cycle = 0, {}, set()
        self._environment.reset(seed=seed)
        return self._until_next_turn()

    def step(self, actions: dict[Agent, Any]) -> list[Report]:
        ((agent, action),) = actions.items()
        self._waiting[agent] = None
        self._moved_in_cycle.add(agent)
        self._environment.step(action)
        return self._until_next_turn()

    def _until_next_turn(self) -> list[Report]:
        """Reports the agents whose episodes have ended, and then the agent whose turn it is, if there is one."""
        environment = self._environment
        ended: dict[Agent, Report] = {}
        turn = None
        while environment.agents and not turn:
            agent = environment.agent_selection
            report = Report(agent, *environment.last())
            if not report.done:
                turn = report
            elif agent in ended:
                fix = (
                    "begin its step with: if the agent is terminated or truncated, return self._was_dead_step(action)."
                )
                raise Refused(f"it keeps selecting the agent {agent!r}, whose episode has ended", fix)
            else:
                ended[agent] = report
                self._waiting.pop(agent, None)
                environment.step(None)  # this removes the agent
        if turn and turn.agent in self._moved_in_cycle:
            self._cycles += 1
            self._moved_in_cycle.clear()
        if self._cycles == self._max_cycles:
            return [*ended.values(), *map(self._last_report, self._waiting)]
        living = set(environment.agents)
        for agent in [agent for agent in self._waiting if agent not in living]:
            ended[agent] = self._last_report(agent)
            del self._waiting[agent]
        if turn:
            self._waiting.pop(turn.agent, None)
        return [*ended.values(), turn] if turn else list(ended.values())

    def _last_report(self, agent: Agent) -> Report:
        """Ends an episode out of turn: at the limit on cycles, or since the environment has dropped the agent."""
        environment = self._environment
        is_living = agent in environment.agents
        truncated = is_living or environment.truncations.get(agent, False)
        terminated = environment.terminations.get(agent, False) or not truncated
        observation = environment.observe(agent) if is_living else None
        reward = environment._cumulative_rewards.get(agent, 0.0)  # the API's own name for what `last` returns
        return Report(agent, observation, reward, terminated, truncated, environment.infos.get(agent))
