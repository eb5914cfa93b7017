"""Runs in the trainer's process. It keeps the clock, decides when the run ends, and reports to the supervisor.

Each trainer calls it from its training loop, so all trainers share one clock, goal rule and budget. The process may be
a user's Python 3.8, which cannot import contract.py. The spec and the record are therefore plain JSON here.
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
CLOCK_TICK_SECONDS = 1 / 64  # the resolution of Windows' clock. It stands in for a duration that reads as 0.
LONG_EPISODE = 5000  # a warning follows if no episode ends in so many steps for each agent


@dataclass
class Cycles:
    """The span over which a rate is measured: from the first update, which ends the warm-up, to the latest one."""

    first_step: int
    first_seconds: float
    last_step: int
    last_seconds: float
    count: int = 0


def _limit_reached(budget: Budget, steps: int, episodes: int, seconds: float) -> str | None:
    """Names the limit of the budget that has been reached, such as "500 steps". Returns None if none has."""
    if steps >= (budget.steps or math.inf):
        return f"{budget.steps:,} steps"
    if episodes >= (budget.episodes or math.inf):
        return f"{budget.episodes:,} episodes"
    return f"{budget.seconds:g} seconds" if seconds >= (budget.seconds or math.inf) else None


class RunMonitor:
    """Follows one run. The trainer tells it of each event, and asks `should_continue` after each step."""

    def __init__(self, spec: Mapping[str, Any], channel: socket.socket, model: str) -> None:
        """`model` is where the trainer will save a behavior's model, with {} for its name."""
        self._channel = channel
        self._model = model
        self._goal = GoalRule(Goal(**spec["goal"])) if "goal" in spec else None
        self._behavior: str | None = spec.get("goal", {}).get("behavior")  # by default, the first to report
        self._budget = Budget(**spec["budget"])
        self._cap = Budget(**spec.get("cap", {}))
        self._episodes: Counter[str] = Counter()
        self._episodes_at: dict[str, dict[str, int]] = defaultdict(dict)  # at each summary's step
        self._episodes_seen = 0
        self._last_episode_step = 0  # the step at which that count last rose
        self._long_wait = 0  # the steps without an episode's end, once they are enough for a warning
        self._timings: dict[str, Any] = defaultdict(float)
        self._step = 0
        self._clock_start = self._next_heartbeat = self._lap_start = 0.0
        self._startup_seconds: float | None = None
        self._cycles: dict[str, Cycles] = {}
        self._tags: set[str] = set()
        self._reward: float | None = None
        self._error: str | None = None
        self._trainer_warnings: list[str] = []
        self._stopped = False

    @property
    def seconds(self) -> float:
        """The time on the run's clock."""
        return time.time() - self._clock_start

    def start(self, clock_start: float, threads: int) -> None:
        """Starts the clock at the Unix time `clock_start`. `threads` is the trainer's number of compute threads."""
        self._clock_start = clock_start
        self._send("start", clock_start=clock_start, threads=threads)

    def connected(self) -> None:
        """Notes that the players have connected. The first call ends the start-up time."""
        if self._startup_seconds is None:
            self._startup_seconds = self._lap_start = self.seconds

    def lap(self, column: str) -> None:
        """Adds the time since the last lap, or since start-up, to a column of the record.

        It is for a trainer that has no timers of its own.
        """
        seconds = self.seconds
        self._timings[column] += seconds - self._lap_start
        self._lap_start = seconds

    @contextmanager
    def off_the_clock(self) -> Iterator[Callable[[], None]]:
        """Leaves the block out of the time and the usage. Yields a function to call often, as a sign of life."""
        began, paused_at = time.time(), self.seconds
        self._send_and_wait("pause")
        yield lambda: self._heartbeat(paused_at)
        self._send_and_wait("resume")
        self._clock_start += time.time() - began

    def episode_ended(self, behavior: str) -> None:
        """Counts one finished episode."""
        self._episodes[behavior] += 1

    def updated(self, behavior: str, step: int) -> None:
        """Notes that an update of the behavior's model has ended, at that step."""
        seconds = self.seconds
        cycles = self._cycles.setdefault(behavior, Cycles(step, seconds, step, seconds))
        if step > cycles.last_step:
            cycles.last_step, cycles.last_seconds = step, seconds
            cycles.count += 1

    def summary(self, behavior: str, step: int, values: Mapping[str, float]) -> None:
        """Checks a summary against the goal. `values` holds its scalars by tag."""
        seconds = self.seconds
        self._episodes_at[behavior][str(step)] = self._episodes[behavior]
        if not math.isfinite(values.get(REWARD_TAG, 0)):
            self.fail(f"the mean reward of {behavior} was {values[REWARD_TAG]} at step {step}")
        elif self._behavior in (None, behavior) and not self._stopped:
            self._behavior = behavior if self._goal else None
            self._tags.update(values)
            self._reward = values.get(self._goal.tag if self._goal else REWARD_TAG, self._reward)
            in_budget = step <= (self._budget.steps or math.inf) and seconds <= (self._budget.seconds or math.inf)
            if self._goal and in_budget:
                self._goal.observe(step, seconds, values)

    def warn(self, warning: str) -> None:
        """Prints a warning to the trainer's log, and adds it to the record."""
        print(warning)
        self._trainer_warnings.append(warning)

    @property
    def succeeded(self) -> bool:
        """True once the run has an outcome, and has had no error."""
        return self._stopped and self._error is None

    def add_to_record(self, **fields: object) -> None:
        """Sets fields of run.json."""
        self._send("record", **fields)

    def fail(self, error: str) -> None:
        """Fails the run. Only the first error is reported."""
        if self._error is None:
            self._error = error
            self._send("error", error=error)

    def ended(self) -> None:
        """Notes that the training loop has ended. If the run has no outcome yet, the player has quit, and it fails."""
        if not self._stopped:
            self.fail(PLAYER_QUIT)

    def should_continue(self, steps: Mapping[str, int], agents: int, trainer_done: bool = False) -> bool:
        """Tells whether to keep training. The first False also reports the outcome.

        `steps` is each behavior's step count. `trainer_done` means that the trainer has reached its own max_steps.
        """
        seconds = self.seconds
        step = self._step = self._followed_count(steps)
        episodes = self._followed_count(self._episodes)
        if episodes > self._episodes_seen:
            self._episodes_seen, self._last_episode_step = episodes, step
        elif step - self._last_episode_step >= LONG_EPISODE * max(agents, 1) and not self._long_wait:
            self._long_wait = step - self._last_episode_step
        self._heartbeat(seconds)
        if self._error or self._stopped:
            return False
        if self._goal and self._goal.crossing:
            self._stop("reached", "", steps, agents)
        elif spent := _limit_reached(self._budget, step, episodes, seconds):
            self._stop("budget", f"spent the budget of {spent}", steps, agents)
        elif trainer_done:
            self._stop("budget", "came to the trainer's max_steps", steps, agents)
        elif (spent := _limit_reached(self._cap, step, episodes, seconds)) and not (
            self._goal and self._goal.has_streak
        ):
            self._stop("stopped", f"was stopped on purpose after {spent}", steps, agents)
        return not self._stopped

    def _followed_count(self, counts: Mapping[str, int]) -> int:
        """Returns the count of the goal's behavior, or with no goal the highest count."""
        return counts.get(self._behavior, 0) if self._behavior else max(counts.values(), default=0)

    @property
    def _episode_warnings(self) -> list[str]:
        """The warning of a long wait, if any. Its wording depends on whether any episode has ended by now."""
        warning = STUCK if self._followed_count(self._episodes) else NO_EPISODE
        return [warning.format(self._long_wait)] if self._long_wait else []

    def _heartbeat(self, seconds: float) -> None:
        if time.time() >= self._next_heartbeat:
            self._next_heartbeat = time.time() + HEARTBEAT_SECONDS
            counts = {"step": self._step, "episodes": self._followed_count(self._episodes)}
            self._send("progress", **counts, seconds=seconds, reward=self._reward, warnings=self._episode_warnings)

    def _stop(self, outcome: str, reason: str, steps: Mapping[str, int], agents: int) -> None:
        self._stopped = True
        seconds = self.seconds
        if outcome != "stopped" and not any(steps.values()):
            self.fail(f"the run {reason} before the trainer took a step")
        elif self._goal and self._goal.tag != REWARD_TAG and self._tags and self._goal.tag not in self._tags:
            self.fail(f"the trainer never wrote goal.tag {self._goal.tag!r}; it wrote {', '.join(sorted(self._tags))}")
        warnings = self._episode_warnings
        if not warnings and not self._followed_count(self._episodes):
            warnings = [NO_EPISODE.format(self._step)]
        self._send_and_wait(  # the supervisor takes its last sample before the players are closed
            "stop",
            outcome=outcome,
            reason=reason,
            behaviors={name: self._measure(name, count, seconds) for name, count in steps.items()},
            episodes_at=self._episodes_at,
            warnings=warnings + self._trainer_warnings,
            seconds=seconds,
            startup_seconds=self._startup_seconds,
            agents=agents,
        )

    def _measure(self, behavior: str, steps: int, seconds: float) -> dict[str, Any]:
        cycles = self._cycles.get(behavior)
        if not (cycles and cycles.count):  # with no whole cycle, the rate is taken over all the time since start-up
            cycles = Cycles(0, self._startup_seconds or 0, steps, seconds)
        rate = (cycles.last_step - cycles.first_step) / (
            cycles.last_seconds - cycles.first_seconds or CLOCK_TICK_SECONDS
        )
        measured = {"steps": steps, "steps_per_second": rate, "cycles": cycles.count, **self._timings}
        measured.update(episodes=self._episodes[behavior], model=self._model.format(behavior))
        if behavior == self._behavior and self._goal and self._goal.crossing:
            measured["steps_to_goal"], measured["seconds_to_goal"] = self._goal.crossing
        return measured

    def _send_and_wait(self, event: str, **fields: object) -> None:
        """Sends a message, and waits until the supervisor has handled it."""
        self._send(event, **fields)
        self._channel.recv(1)

    def _send(self, event: str, **fields: object) -> None:
        self._channel.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")
