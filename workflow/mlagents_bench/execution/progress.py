"""Shows a run's progress: one line that is redrawn on a terminal, or a new line now and then in a log."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from mlagents_bench.contract import Record, Resumed
from mlagents_bench.execution.time_left import QueueEstimate
from mlagents_bench.planning.plan import Run
from mlagents_bench.wording import duration, reward_text, tag_words

LOG_EVERY_SECONDS = 10
LOG_EVERY_SHARE = 0.02  # of the time so far, so that a run of hours does not flood the log


class Progress:
    """Prints the harness's messages about one run. With no `queue`, the lines leave out the time left."""

    def __init__(self, run: Run, title: str, queue: QueueEstimate | None = None, redraw: bool = True) -> None:
        self._run = run
        remark = f" ({run.remark})" if run.remark else ""
        self._title = f"{title}  {run.spec.configuration}{remark}, seed {run.spec.seed}"
        self._queue = queue
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._live = None
        if redraw and self._console.is_terminal:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
        is_first_run = queue is not None and queue.position == 0
        self._next_log_line = 0.0 if is_first_run else float(LOG_EVERY_SECONDS)
        self._first: dict[str, Any] | None = None  # the first message of this part of the run
        self._warned: set[str] = set()

    @contextmanager
    def of_part(self, resumed: Resumed | None) -> Iterator[None]:
        """Shows the line while one part of the run trains."""
        self._first = None
        if resumed:
            step = max(resumed.steps.values(), default=0)
            self._console.print(f"{self._title}  resumes at step {step:,}, after {duration(resumed.seconds)}")
        with self._live or nullcontext():
            if self._live:
                self._live.update(Text(f"{self._title}  starting"), refresh=True)
            yield

    def update(self, message: dict[str, Any]) -> None:
        """Shows one message of progress, which has the step, seconds, episodes, reward and warnings so far."""
        self._first = self._first or message
        for warning in set(message["warnings"]) - self._warned:
            self._console.print(f"{self._title}  Warning: {warning}.")
            self._warned.add(warning)
        seconds = message["seconds"] - self._first["seconds"]
        rate = (message["step"] - self._first["step"]) / seconds if seconds > 0 else 0.0
        parts = [self._title, *self._spent(message), self._reward(message)]
        if rate:
            parts.append(f"{rate:,.0f} steps/s")
        if rate and self._queue:
            parts.append(f"time left {self._time_left(message, rate, self._queue)}")
        if self._live:
            self._live.update(Text("  ".join(parts)), refresh=True)
        elif message["step"] and message["seconds"] >= self._next_log_line:
            self._next_log_line = message["seconds"] + max(LOG_EVERY_SECONDS, LOG_EVERY_SHARE * message["seconds"])
            self._console.print("  ".join(parts))

    def _spent(self, message: dict[str, Any]) -> list[str]:
        """Words what the run has spent of each limit of its budget. A search may allow it less time than that."""
        budget, cap = self._run.spec.budget, self._run.spec.cap
        parts = [f"step {message['step']:,} of {self._run.most_steps:,}"]
        if budget.episodes:
            parts.append(f"episode {message['episodes']:,} of {budget.episodes:,}")
        if limits := [limit.seconds for limit in (budget, cap) if limit and limit.seconds]:
            parts.append(f"{duration(message['seconds'])} of {duration(min(limits))}")
        return parts

    def _reward(self, message: dict[str, Any]) -> str:
        goal = self._run.spec.goal
        value = "-" if message["reward"] is None else reward_text(message["reward"], 5)
        return f"{tag_words(message['tag'])} {value}" + (f" (goal {goal.reward:,.10g})" if goal else "")

    def _time_left(self, message: dict[str, Any], rate: float, queue: QueueEstimate) -> str:
        """Words the time that this run and all later ones will take."""
        step, seconds, spec = message["step"], message["seconds"], self._run.spec
        steps_per_episode = step / message["episodes"] if message["episodes"] else math.inf
        last_step = min(self._run.most_steps, (spec.budget.episodes or math.inf) * steps_per_episode)
        this_run = max(0.0, min((last_step - step) / rate, (spec.budget.seconds or math.inf) - seconds))
        if queue.usual_seconds is None or queue.later_seconds is None:
            return f"up to {duration(this_run + queue.later_runs * (seconds + this_run))}"
        if spec.goal and queue.usual_seconds > seconds:
            this_run = min(this_run, queue.usual_seconds - seconds)
        return f"about {duration(this_run + queue.later_seconds)}"

    def finish(self, record: Record, folder: str) -> None:
        """Prints how the run ended. `folder` holds its logs."""
        if record.outcome == "failed":
            self._console.print(f"{self._title}  FAILED: {record.reason}. Logs: {folder}")
            if record.traceback:
                self._console.print(record.traceback.rstrip())
            return
        behaviors = (record.behaviors or {}).values()
        reached = next((behavior for behavior in behaviors if behavior.steps_to_goal), None)
        if reached:
            result = f"reached the goal in {reached.seconds_to_goal:.1f} s, at step {reached.steps_to_goal:,}"
        elif self._run.spec.goal and record.finished:
            result = f"missed the goal: {record.reason}"
        else:
            result = record.reason
        rate = sum(behavior.steps_per_second for behavior in behaviors)
        self._console.print(f"{self._title}  {result} ({rate:,.0f} steps/s)")
