"""Shows a run's progress: one line that is redrawn on a terminal, or a new line now and then in a log."""

import math
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from mlagents_bench.contract import Record
from mlagents_bench.execution.time_left import QueueEstimate
from mlagents_bench.planning.plan import Run
from mlagents_bench.wording import duration

LOG_EVERY_SECONDS = 10


class Progress:
    """Prints the harness's messages about one run. With no `queue`, the lines leave out the time left."""

    def __init__(self, run: Run, title: str, queue: QueueEstimate | None = None, redraw: bool = True) -> None:
        self._run = run
        self._title = f"{title}  {run.spec.configuration}, seed {run.spec.seed}"
        self._queue = queue
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._live = None
        if redraw and self._console.is_terminal:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
        is_first_run = queue is not None and queue.position == 0
        self._next_log_line = 0.0 if is_first_run else float(LOG_EVERY_SECONDS)
        self._first_seconds: float | None = None
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
            self._live.update(Text(f"{self._title}  starting"), refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def update(self, message: dict[str, Any]) -> None:
        """Shows one message of progress, which has the step, seconds, episodes, reward and warnings so far."""
        if self._first_seconds is None:
            self._first_seconds = message["seconds"]
        for warning in set(message["warnings"]) - self._warned:
            self._console.print(f"{self._title}  Warning: {warning}.")
            self._warned.add(warning)
        reward = "-" if message["reward"] is None else f"{message['reward']:.3f}"
        line = f"{self._title}  step {message['step']:,}  reward {reward}"
        if self._queue:
            line += f"  time left {self._time_left(message, self._queue)}"
        if self._live:
            self._live.update(Text(line), refresh=True)
        elif message["step"] and message["seconds"] >= self._next_log_line:
            self._next_log_line = message["seconds"] + LOG_EVERY_SECONDS
            self._console.print(line)

    def _time_left(self, message: dict[str, Any], queue: QueueEstimate) -> str:
        """Words the time that this run and all later ones will take."""
        step, seconds, spec = message["step"], message["seconds"], self._run.spec
        if not step or seconds <= self._first_seconds:
            return "-"
        rate = step / (seconds - self._first_seconds)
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
