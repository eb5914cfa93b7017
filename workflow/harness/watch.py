"""Lives in the trainer's process: keeps the clock, decides when the run ends, and tells the supervisor.

A trainer module calls it from its training loop, so that every trainer shares one clock, goal rule and budget. That
may be a user's Python 3.8, which cannot import the contract: so a spec and a record are plain JSON here.
"""

from __future__ import annotations

import json
import math
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from harness.goal import NO_EPISODE, REWARD_TAG, STUCK, Budget, Goal, GoalRule

PLAYER_QUIT = "the player quit before the run was over"
HEARTBEAT_SECONDS = 1.0
TICK = 1 / 64  # of Windows' clock, in seconds
LONG_EPISODE = 5000  # steps for each agent


@dataclass
class Cycles:
    """Whole collect-and-update cycles. The first update ends the warm-up and starts the count."""

    first: tuple[int, float]
    last: tuple[int, float]
    count: int = 0


def _spent(budget: Budget, steps: int, episodes: int, seconds: float) -> str | None:
    if steps >= (budget.steps or math.inf):
        return f"{budget.steps:,} steps"
    if episodes >= (budget.episodes or math.inf):
        return f"{budget.episodes:,} episodes"
    return f"{budget.seconds:g} seconds" if seconds >= (budget.seconds or math.inf) else None


class Watch:
    def __init__(self, spec: Mapping[str, Any], channel: socket.socket, model: str) -> None:
        """`model` is where the trainer will save a behavior's model, with {} for its name."""
        self._channel, self._model = channel, model
        self._goal = GoalRule(Goal(**spec["goal"])) if "goal" in spec else None
        self._behavior: str | None = spec.get("goal", {}).get("behavior")
        self._budget, self._cap = Budget(**spec["budget"]), Budget(**spec.get("cap", {}))
        self._episodes: Counter[str] = Counter()
        self._episodes_at: dict[str, dict[str, int]] = defaultdict(dict)  # at each summary's step
        self._last_episode = (0, 0)  # the count of episodes, and the step at which we first saw it
        self._long_wait = 0  # for an episode's end, in steps
        self._timings: dict[str, Any] = defaultdict(float)
        self._step = 0
        self._clock_start = self._next_heartbeat = 0.0
        self._startup_seconds: float | None = None
        self._cycles: dict[str, Cycles] = {}
        self._tags: set[str] = set()
        self._reward: float | None = None
        self._error: str | None = None
        self._others: list[str] = []  # warnings
        self._stopped = False

    @property
    def seconds(self) -> float:
        return time.time() - self._clock_start

    def start(self, clock_start: float, threads: int) -> None:
        self._clock_start = clock_start
        self._send("start", clock_start=clock_start, threads=threads)

    def connected(self) -> None:
        if self._startup_seconds is None:
            self._startup_seconds = self.seconds

    @contextmanager
    def timing(self, column: str) -> Iterator[None]:
        """For a trainer with no timers of its own."""
        began = self.seconds
        yield
        self._timings[column] += self.seconds - began

    @contextmanager
    def off_the_clock(self) -> Iterator[Callable[[], None]]:
        """Stops the clock and the accounts. Yields a function to call now and then, to show that we are alive."""
        began, stands_at = time.time(), self.seconds
        self._ask("pause")
        yield lambda: self._heartbeat(stands_at)
        self._ask("resume")
        self._clock_start += time.time() - began

    def episode_ended(self, behavior: str) -> None:
        self._episodes[behavior] += 1

    def updated(self, behavior: str, step: int) -> None:
        mark = (step, self.seconds)
        cycles = self._cycles.setdefault(behavior, Cycles(mark, mark))
        if step > cycles.last[0]:
            cycles.last, cycles.count = mark, cycles.count + 1

    def summary(self, behavior: str, step: int, values: Mapping[str, float]) -> None:
        seconds = self.seconds
        self._episodes_at[behavior][str(step)] = self._episodes[behavior]
        if not math.isfinite(values.get(REWARD_TAG, 0)):
            self.fail(f"the mean reward of {behavior} was {values[REWARD_TAG]} at step {step}")
        elif self._behavior in (None, behavior) and not self._stopped:
            self._behavior = behavior if self._goal else None
            self._tags.update(values)
            self._reward = values.get(self._goal.tag if self._goal else REWARD_TAG, self._reward)
            if self._goal and step <= (self._budget.steps or step) and seconds <= (self._budget.seconds or seconds):
                self._goal.observe(step, seconds, values)

    def warn(self, warning: str) -> None:
        print(warning)
        self._others.append(warning)

    @property
    def went_well(self) -> bool:
        return self._stopped and self._error is None

    def add_to_record(self, **fields: object) -> None:
        self._send("record", **fields)

    def fail(self, error: str) -> None:
        if self._error is None:
            self._error = error
            self._send("error", error=error)

    def ended(self) -> None:
        """A player that quits in good order ends the training loop with no error, and the trainer would exit 0."""
        if not self._stopped:
            self.fail(PLAYER_QUIT)

    def carry_on(self, steps: Mapping[str, int], agents: int, trainer_done: bool = False) -> bool:
        """Whether to keep training, given each behavior's step count. The first False settles the outcome."""
        seconds = self.seconds
        step = self._step = self._followed(steps)
        episodes = self._followed(self._episodes)
        if episodes > self._last_episode[0]:
            self._last_episode = episodes, step
        elif step - self._last_episode[1] >= LONG_EPISODE * max(agents, 1) and not self._long_wait:
            self._long_wait = step - self._last_episode[1]
        self._heartbeat(seconds)
        if self._error or self._stopped:
            return False
        if self._goal and self._goal.crossing:
            self._stop("reached", "", steps, agents)
        elif spent := _spent(self._budget, step, episodes, seconds):
            self._stop("budget", f"spent the budget of {spent}", steps, agents)
        elif trainer_done:
            self._stop("budget", "came to the trainer's max_steps", steps, agents)
        elif (spent := _spent(self._cap, step, episodes, seconds)) and not (self._goal and self._goal.in_a_row):
            self._stop("stopped", f"was stopped on purpose after {spent}", steps, agents)
        return not self._stopped

    def _followed(self, counts: Mapping[str, int]) -> int:
        """The count of the goal's behavior, or else of the most advanced one."""
        return counts.get(self._behavior, 0) if self._behavior else max(counts.values(), default=0)

    @property
    def _warnings(self) -> list[str]:
        """Worded when it is sent, as an episode may have ended since the wait."""
        warning = STUCK if self._followed(self._episodes) else NO_EPISODE
        return [warning.format(self._long_wait)] if self._long_wait else []

    def _heartbeat(self, seconds: float) -> None:
        if time.time() >= self._next_heartbeat:
            self._next_heartbeat = time.time() + HEARTBEAT_SECONDS
            counts = {"step": self._step, "episodes": self._followed(self._episodes)}
            self._send("progress", **counts, seconds=seconds, reward=self._reward, warnings=self._warnings)

    def _stop(self, outcome: str, reason: str, steps: Mapping[str, int], agents: int) -> None:
        self._stopped, seconds = True, self.seconds
        if outcome != "stopped" and not any(steps.values()):
            self.fail(f"the run {reason} before the trainer took a step")
        elif self._goal and self._goal.tag != REWARD_TAG and self._tags and self._goal.tag not in self._tags:
            self.fail(f"the trainer never wrote goal.tag {self._goal.tag!r}; it wrote {', '.join(sorted(self._tags))}")
        warnings = self._warnings or ([] if self._followed(self._episodes) else [NO_EPISODE.format(self._step)])
        self._ask(  # the supervisor takes its last sample before the players are closed
            "stop",
            outcome=outcome,
            reason=reason,
            behaviors={name: self._measure(name, count, seconds) for name, count in steps.items()},
            episodes_at=self._episodes_at,
            warnings=warnings + self._others,
            seconds=seconds,
            startup_seconds=self._startup_seconds,
            agents=agents,
        )

    def _measure(self, behavior: str, steps: int, seconds: float) -> dict[str, Any]:
        cycles = self._cycles.get(behavior)
        if not (cycles and cycles.count):
            cycles = Cycles((0, self._startup_seconds or 0), (steps, seconds))
        rate = (cycles.last[0] - cycles.first[0]) / (cycles.last[1] - cycles.first[1] or TICK)
        measured = {"steps": steps, "steps_per_second": rate, "cycles": cycles.count, **self._timings}
        measured.update(episodes=self._episodes[behavior], model=self._model.format(behavior))
        if behavior == self._behavior and self._goal and self._goal.crossing:
            measured["steps_to_goal"], measured["seconds_to_goal"] = self._goal.crossing
        return measured

    def _ask(self, event: str, **fields: object) -> None:
        """Waits until the supervisor has dealt with it."""
        self._send(event, **fields)
        self._channel.recv(1)

    def _send(self, event: str, **fields: object) -> None:
        self._channel.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")
