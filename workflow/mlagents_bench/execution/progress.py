"""Live progress: one line that is redrawn on a terminal, and a line now and then in a log."""

import math
from types import TracebackType
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from mlagents_bench.contract import Record
from mlagents_bench.planning.plan import Run
from mlagents_bench.wording import duration

LOG_EVERY_SECONDS = 10


class Progress:
    def __init__(self, run: Run, number: int, total: int, usual: tuple[float, float] | None, title: str = "") -> None:
        """`usual` is how long this run and all after it may take. A `title` says the time left itself."""
        self._spec, self._most_steps, self._later, self._usual = run.spec, run.most_steps, total - number, usual
        self._title = f"{title or f'run {number} of {total}'}  {run.spec.configuration}, seed {run.spec.seed}"
        self._titled = bool(title)
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._next_line = float(LOG_EVERY_SECONDS) if number > 1 or title else 0.0
        self._first: dict[str, Any] | None = None
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
            self._live.update(Text(f"{self._title}  starting"), refresh=True)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._live.stop()

    def update(self, now: dict[str, Any]) -> None:
        self._first = self._first or now
        self._warn(now["warnings"])
        reward = "-" if now["reward"] is None else f"{now['reward']:.3f}"
        line = f"{self._title}  step {now['step']:,}  reward {reward}"
        line += "" if self._titled else f"  time left {self._time_left(now, self._first)}"
        if self._console.is_terminal:
            self._live.update(Text(line), refresh=True)
        elif now["step"] and now["seconds"] >= self._next_line:
            self._next_line = now["seconds"] + LOG_EVERY_SECONDS
            self._console.print(line)

    def _warn(self, warnings: list[str]) -> None:
        for warning in set(warnings) - self._warned:
            self._console.print(f"{self._title}  Warning: {warning}.")
            self._warned.add(warning)

    def _time_left(self, now: dict[str, Any], first: dict[str, Any]) -> str:
        if not now["step"] or now["seconds"] <= first["seconds"]:
            return "-"
        rate = now["step"] / (now["seconds"] - first["seconds"])
        per_episode = now["step"] / now["episodes"] if now["episodes"] else math.inf
        steps = min(self._most_steps, (self._spec.budget.episodes or math.inf) * per_episode)
        by_steps = (steps - now["step"]) / rate
        this_run = max(0.0, min(by_steps, (self._spec.budget.seconds or math.inf) - now["seconds"]))
        if not self._usual:
            return f"up to {duration(this_run + self._later * (now['seconds'] + this_run))}"
        usual, later = self._usual
        if self._spec.goal and usual > now["seconds"]:
            this_run = min(this_run, usual - now["seconds"])
        return f"about {duration(this_run + later)}"

    def finish(self, record: Record, folder: str) -> None:
        if record.outcome == "failed":
            self._console.print(f"{self._title}  FAILED: {record.reason}. Logs: {folder}")
            if record.traceback:
                self._console.print(record.traceback.rstrip())
            return
        measured = (record.behaviors or {}).values()
        rate = f"{sum(behavior.steps_per_second for behavior in measured):,.0f} steps/s"
        if reached := next((behavior for behavior in measured if behavior.steps_to_goal), None):
            result = f"reached the goal in {reached.seconds_to_goal:.1f} s, at step {reached.steps_to_goal:,}"
        else:
            result = f"{'missed the goal: ' if self._spec.goal and record.finished else ''}{record.reason}"
        self._console.print(f"{self._title}  {result} ({rate})")
