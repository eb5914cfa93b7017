"""Words and draws what `watch` shows, for the terminal and for its page. It does without Matplotlib, to stay light."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_bench.analysis.live import LiveStatus
from mlagents_bench.collect.watched import WatchedCurve
from mlagents_bench.report.rendering import templates
from mlagents_bench.wording import duration, number, reward_text, tag_words

PAGE_MARK = "<!doctype html>\n<!-- mlagents-bench watch -->"
BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.-~=+*#"  # for an output that has no such characters
SPARKLINE_COLUMNS = 60
PLOT_POINTS = 300
PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM, DIGIT_WIDTH = 590, 12, 170, 8.5  # in the units of the template's viewBox
WARNINGS = ("not-learning", "collapsed", "no-episode", "plateau")
FINDINGS = {
    "still-learning": "Still learning: the {tag} has risen from {start} to about {level}.",
    "learnt": "It has learnt: the {tag} has risen from {start} to about {level}, and may rise further.",
    "plateau": "Levelled off {held} ago, at step {arrival:,}: the {tag} has stayed at about {level} since then.",
    "collapsed": "Collapsed: the {tag} rose to about {peak}, and has fallen to {level}.",
    "not-learning": "Not learning so far: the {tag} has gone from {start} to about {level}, with no clear rise.",
    "no-further-gain": "No further gain so far, since its last lesson or its start: the {tag} is at about {level}.",
    "no-episode": "No episode has ended, so there is no reward. Does the agent have a Max Step?",
    "too-short": "It is too early to say whether it learns.",
    "inference": "It only runs inference.",
}
OUTCOMES = {
    "reached": "reached the goal",
    "budget": "finished",
    "stopped": "stopped by the search",
    "failed": "failed",
    "interrupted": "interrupted",
}


@dataclass(frozen=True)
class LiveText:
    """The words for one behavior of one run, at the Unix time `now`."""

    watched: WatchedCurve
    status: LiveStatus
    now: float

    @property
    def title(self) -> str:
        """The run's name and the behavior's. Whatever a terminal would act on is replaced."""
        name = f"{self.watched.run} ({self.watched.behavior})"
        return "".join(character if character.isprintable() else "?" for character in name)

    @property
    def is_training(self) -> bool:
        """Whether it seems to go on. Unless it has recorded its end, only its files' times tell."""
        return not (self.watched.outcome or self._is_at_max_steps) and self.now < self.status.quiet_after

    @property
    def _is_at_max_steps(self) -> bool:
        steps = self.status.curve.step
        period = int(np.diff(steps).min()) if len(steps) > 1 else 0
        return bool(self.watched.max_steps and self.status.step + max(period, 1) > self.watched.max_steps)

    @property
    def state(self) -> str:
        """Whether it is training, or how it has ended."""
        if self.watched.outcome:
            return OUTCOMES[self.watched.outcome]
        if self._is_at_max_steps:
            return "finished"
        return "training" if self.is_training else f"silent for {duration(self.now - self.watched.last_written)}"

    @property
    def progress(self) -> str:
        """The steps, the time and the rate."""
        status, limit = self.status, self.watched.max_steps
        parts = [f"Step {status.step:,}" + (f" of {limit:,}" if limit else "") + f" after {duration(status.seconds)}"]
        if status.steps_per_second:
            parts.append(f"{number(status.steps_per_second)} steps/s")
        if self.is_training and status.seconds_to_end is not None:
            end = "the end of its budget" if self.watched.is_in_study else "max_steps"
            parts.append(f"{duration(status.seconds_to_end)} to {end}")
        return ", ".join(parts) + "."

    @property
    def level(self) -> str:
        """The latest value of the curve, and how far the goal is."""
        status, goal = self.status, self.watched.goal
        if not len(status.curve.value):
            return ""
        text = f"The {tag_words(status.tag)} is {reward_text(status.curve.value[-1], 5)}."
        if not goal:
            return text
        if status.reached:
            return f"{text} It reached the goal of {goal.reward:,.10g} at step {status.reached.step:,}."
        if self.is_training and status.seconds_to_goal is not None:
            time_left = duration(status.seconds_to_goal)
            return f"{text} At its recent pace, the goal of {goal.reward:,.10g} is {time_left} away."
        return f"{text} The goal is {goal.reward:,.10g}."

    @property
    def finding(self) -> str:
        """Whether it is learning."""
        status, shape = self.status, self.status.shape
        sentence = FINDINGS[status.code]
        if not self.is_training:
            sentence = sentence.replace("{held} ago", "{held} before its end").replace(" so far", "")
            sentence = sentence.replace("Still learning", "Still learning at its end")
        sentence = sentence.format(
            tag=tag_words(status.tag),
            start=reward_text(shape.start),
            level=reward_text(shape.end),
            peak=reward_text(shape.best),
            arrival=shape.goal.step if shape.goal else 0,
            held=duration(status.seconds - shape.goal.seconds) if shape.goal else "",
        )
        return f"{sentence} Warning: {self.watched.damage}." if self.watched.damage else sentence

    @property
    def needs_attention(self) -> bool:
        """Whether its owner may want to stop it."""
        return self.status.code in WARNINGS or bool(self.watched.damage)

    def lines(self, encoding: str) -> list[str]:
        """Returns its block for a terminal with that encoding."""
        bars = BARS if encoding.lower().startswith("utf") else PLAIN_BARS
        body = [self._sparkline(bars), self.progress, self.level, self.finding]
        return [f"{self.title}: {self.state}", *(f"  {line}" for line in body if line)]

    def _sparkline(self, bars: str) -> str:
        values = self._thinned(SPARKLINE_COLUMNS)[1]
        if len(values) < 2:
            return ""
        heights = np.interp(values, [values.min(), values.max()], [0, len(bars) - 1]).round().astype(int)
        line = "".join(bars[height] for height in heights)
        return f"{line}  {reward_text(values.min())} to {reward_text(values.max())}"

    def _thinned(self, points: int) -> tuple[Any, Any]:
        """Returns the curve's steps and values, as the means of at most so many stretches."""
        curve = self.status.curve
        edges = np.unique(np.linspace(0, len(curve.value), points + 1).astype(int))
        if len(edges) < 2:
            return curve.step, curve.value
        steps, values = (np.add.reduceat(column, edges[:-1]) for column in (curve.step, curve.value))
        return steps / np.diff(edges), values / np.diff(edges)

    @property
    def plot(self) -> dict[str, Any] | None:
        """The coordinates and the labels of the page's figure."""
        steps, values = self._thinned(PLOT_POINTS)
        if len(values) < 2:
            return None
        goal = self.watched.goal
        levels = [values.min(), values.max(), *([goal.reward] if goal else [])]
        low, high = min(levels), max(levels)
        labels = {value: reward_text(value) for value in np.linspace(low, high, 3)}
        left = DIGIT_WIDTH * (1 + max(map(len, labels.values())))

        def x(step: Any) -> Any:
            return np.interp(step, [0, self.status.step], [left, PLOT_RIGHT]).round(1)

        def y(value: Any) -> Any:
            return np.interp(value, [low, high], [PLOT_BOTTOM, PLOT_TOP]).round(1)

        return {
            "points": " ".join(itertools.starmap("{},{}".format, zip(x(steps), y(values), strict=True))),
            "left": left,
            "levels": [(y(value), label) for value, label in labels.items()],
            "steps": [(x(step), f"{step:,.0f}") for step in np.linspace(0, self.status.step, 3)],
            "goal": y(goal.reward) if goal else None,
            "tag": tag_words(self.status.tag),
        }


def page(folder: str, runs: list[LiveText], left_out: int, time: str, refresh_seconds: int | None) -> str:
    """Returns the page. With `refresh_seconds`, a browser loads it again after so long."""
    template = templates().get_template("watch.html")
    return template.render(folder=folder, runs=runs, left_out=left_out, time=time, refresh_seconds=refresh_seconds)
