"""Lives in the trainer's process: keeps the clock, decides when the run ends, and tells the supervisor.

A trainer module calls it from its training loop, so that every trainer shares one clock, goal rule and budget.
"""

import json
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.goal import REWARD_TAG, Goal
from harness.reasons import PLAYER_QUIT

HEARTBEAT_SECONDS = 1.0


@dataclass
class Cycles:
    """Whole collect-and-update cycles. The first update ends the warm-up and starts the count."""

    first: tuple[int, float]
    last: tuple[int, float]
    count: int = 0


class Watch:
    def __init__(self, spec: Mapping[str, Any], channel: int) -> None:
        self._channel = channel
        self._goal = Goal(spec["goal"]) if "goal" in spec else None
        self._behavior: str | None = spec.get("goal", {}).get("behavior")
        self._most_steps = spec["budget"].get("steps", math.inf)
        self._most_seconds = spec["budget"].get("seconds", math.inf)
        self._clock_start = self._next_heartbeat = 0.0
        self._startup_seconds: float | None = None
        self._cycles: dict[str, Cycles] = {}
        self._tags: set[str] = set()
        self._reward: float | None = None
        self._error: str | None = None
        self._stopped = False

    @property
    def seconds(self) -> float:
        return time.time() - self._clock_start

    def start(self, clock_start: float, **facts: object) -> None:
        self._clock_start = clock_start
        self._send("start", clock_start=clock_start, **facts)

    def connected(self) -> None:
        if self._startup_seconds is None:
            self._startup_seconds = self.seconds

    def updated(self, behavior: str, step: int) -> None:
        mark = (step, self.seconds)
        cycles = self._cycles.setdefault(behavior, Cycles(mark, mark))
        if step > cycles.last[0]:
            cycles.last, cycles.count = mark, cycles.count + 1

    def summary(self, behavior: str, step: int, values: Mapping[str, float]) -> None:
        seconds = self.seconds
        if not math.isfinite(values.get(REWARD_TAG, 0)):
            self.fail(f"the mean reward of {behavior} was {values[REWARD_TAG]} at step {step}")
        elif self._behavior in (None, behavior) and not self._stopped:
            self._behavior = behavior if self._goal else None
            self._tags.update(values)
            self._reward = values.get(self._goal.tag if self._goal else REWARD_TAG, self._reward)
            if self._goal and step <= self._most_steps and seconds <= self._most_seconds:
                self._goal.observe(step, seconds, values)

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
        step = steps.get(self._behavior, 0) if self._behavior else max(steps.values(), default=0)
        if seconds >= self._next_heartbeat:
            self._next_heartbeat = seconds + HEARTBEAT_SECONDS
            self._send("progress", step=step, seconds=seconds, reward=self._reward)
        if self._error or self._stopped:
            return False
        if self._goal and self._goal.crossing:
            self._stop("reached", "", steps, agents)
        elif step >= self._most_steps:
            self._stop("budget", f"spent the budget of {self._most_steps:,} steps", steps, agents)
        elif seconds >= self._most_seconds:
            self._stop("budget", f"spent the budget of {self._most_seconds:g} seconds", steps, agents)
        elif trainer_done:
            self._stop("budget", "came to the trainer's max_steps", steps, agents)
        return not self._stopped

    def _stop(self, outcome: str, reason: str, steps: Mapping[str, int], agents: int) -> None:
        self._stopped, seconds = True, self.seconds
        if not any(steps.values()):
            self.fail(f"the run {reason} before the trainer took a step")
        elif self._goal and self._goal.tag != REWARD_TAG and self._tags and self._goal.tag not in self._tags:
            self.fail(f"the trainer never wrote goal.tag {self._goal.tag!r}; it wrote {', '.join(sorted(self._tags))}")
        behaviors = {name: self._measure(name, count, seconds) for name, count in steps.items()}
        measured = {"seconds": seconds, "startup_seconds": self._startup_seconds, "agents": agents}
        self._send("stop", outcome=outcome, reason=reason, behaviors=behaviors, **measured)
        os.read(self._channel, 1)  # the supervisor takes its last sample before the trainer closes the players

    def _measure(self, behavior: str, steps: int, seconds: float) -> dict[str, Any]:
        cycles = self._cycles.get(behavior)
        if not (cycles and cycles.count):
            cycles = Cycles((0, self._startup_seconds or 0), (steps, seconds))
        rate = (cycles.last[0] - cycles.first[0]) / (cycles.last[1] - cycles.first[1])
        measured = {"steps": steps, "steps_per_second": rate, "cycles": cycles.count}
        if behavior == self._behavior and self._goal and (crossing := self._goal.crossing):
            measured |= {"steps_to_goal": crossing.step, "seconds_to_goal": crossing.seconds}
        return measured

    def _send(self, event: str, **fields: object) -> None:
        os.write(self._channel, json.dumps({"event": event, **fields}).encode() + b"\n")
