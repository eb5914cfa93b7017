"""A study's figures. FIGURES, at the end, lists those that are drawn; each returns None where it has no data."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlagents_bench.analysis import acceleration, scaling, stats
from mlagents_bench.analysis.findings import goal_words
from mlagents_bench.analysis.learning import reward_words
from mlagents_bench.report import diagnosis_figures, gains, search
from mlagents_bench.report.actions import actions
from mlagents_bench.report.canvas import INK, MUTED, Picture, Plain, log_ticks, picture, time_unit, wrap
from mlagents_bench.report.data import NAME_COLUMNS, Data, thinned

MOST_PANELS, MOST_POINTS = 12, 200
WIDE = 5  # times that differ by more than this get a log scale, or the fast runs would be squeezed against zero
ENDS = ("", "_low", "_high")
ALIKE = 0.1  # panels share a scale while each fills this much of it; imported runs may be of different games


def _rows(axes: Axes, data: Data, unit: str) -> None:
    names = [data.label(name) for name in data.names]
    axes.set_yticks(range(len(names)), [wrap(name, NAME_COLUMNS) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=unit, ylabel="")
    axes.xaxis.set_major_formatter(Plain())
    axes.grid(False, axis="y")
    axes.tick_params(labeltop=len(names) > 15)


def _dots(axes: Axes, data: Data, runs: pd.DataFrame, column: str, marker: str = "o") -> None:
    """Each seed is a dot. Within a row they are spread evenly, so that none hides another."""
    if len(runs := runs.dropna(subset=column)):
        within = runs.groupby("configuration")[column]
        spread = (within.cumcount() + 0.5) / within.transform("size") - 0.5
        row = runs["configuration"].map({name: index for index, name in enumerate(data.names)}).astype(float)
        if f"{column}_low" in runs:
            axes.hlines(row + 0.55 * spread, runs[f"{column}_low"], runs[f"{column}_high"], color=MUTED, linewidth=0.6)
        sns.scatterplot(
            x=runs[column].astype(float),
            y=row + 0.55 * spread,
            hue=runs["configuration"],
            palette=data.colours,
            marker=marker,
            s=38 if marker == "o" else 90,
            legend=False,
            clip_on=False,
            zorder=3,
            ax=axes,
        )


def _interval(axes: Axes, row: int, ends: tuple[float, float, float], **pen: Any) -> None:
    """An open end is a short arrow, and no line to the edge. The axis has its limits already."""
    (_, low, high), (left, right) = ends, axes.get_xlim()
    if math.isnan(low) or not (known := [end for end in ends if left <= end <= right]):
        return
    axes.hlines(row, min(known), max(known), **pen)
    for is_open, end, offset in ((high > right, max(known), 24), (low < left, min(known), -24)):
        if is_open:
            arrow = {"arrowstyle": "<-", "linestyle": ":", "color": pen["color"], "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (end, row), (offset, 0), textcoords="offset points", arrowprops=arrow)


def ranking(data: Data) -> Picture | None:
    data = data.only(data.summary.ranked)
    if goal := data.summary.manifest.goal:
        return _medians(data, "ranking", f"Time to {goal_words(goal)}", "seconds_to_goal", "median_seconds")
    return _medians(data, "ranking", "Steps per second", "steps_per_second", "steps_per_second")


def common_reward(data: Data) -> Picture | None:
    if not data.summary.by_reward or acceleration.is_all_pairs(data.summary):
        return None
    title, column = f"Time to {reward_words(data.summary)}", "seconds_to_common_reward"
    return _medians(data.only(data.summary.by_reward), "common-reward", title, column, column)


def _medians(data: Data, picture_name: str, title: str, column: str, figure_name: str) -> Picture | None:
    if not data.names:
        return None
    goal, timed = data.summary.manifest.goal, column != "steps_per_second"

    is_miss = data.runs["outcome"].isin(["budget"]) if goal else np.isinf(data.runs[column])
    arrived, missed = data.runs[~is_miss], data.runs[is_miss]
    every = pd.concat([arrived[column], missed["seconds"]]).dropna()
    unit, per = time_unit(every.max()) if timed else ("steps per second", 1)
    wide = timed and 0 < WIDE * every.min() < every.max()
    ends = np.array([[data.summary.rows[name][figure_name + end] for end in ENDS] for name in data.names], float) / per

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        _dots(axes, data, arrived.assign(at=arrived[column] / per), "at")
        _dots(axes, data, missed.assign(at=missed["seconds"] / per), "at", marker=">")
        if wide:
            axes.set(xscale="log", xlim=(every.min() / per / 1.25, every.max() / per * 1.3))
        else:
            axes.set_xlim(0, axes.get_xlim()[1] * 1.05)
        for position, (value, low, high) in enumerate(ends):
            _interval(axes, position, (value, low, high), color=INK, linewidth=1)
            axes.vlines(value, position - 0.36, position + 0.36, color=INK, linewidth=2)
        _rows(axes, data, f"{unit} ({'less' if timed else 'more'} is better{', log scale' * bool(wide)})")
        if wide:
            log_ticks(axes.xaxis)

    caption = "Each dot is a run."
    caption += " The bar is the median, and the line its 95% interval." * bool(np.isfinite(ends[:, 1]).any())
    if len(missed):
        caption += " A triangle is a run that was stopped there, short of that reward."
    caption += " An arrow is an interval that such runs leave open." * any(
        low < high == math.inf for _, low, high in ends
    )
    return picture(picture_name, title, caption, data.labels(), data.height, draw)


def speedups(data: Data) -> Picture | None:
    by_reward = data.summary.reward_leads
    data = data.only(data.summary.by_reward if by_reward else data.summary.ranked)
    column = "common_reward_speedup" if by_reward else "speedup"
    rows, baseline = [data.summary.rows[name] for name in data.names], data.summary.manifest.baseline
    ends = np.array([[row.get(column + end, np.nan) for end in ENDS] for row in rows], float)
    finite = ends[np.isfinite(ends) & (ends > 0)]
    if not (finite != 1).any() or acceleration.is_all_pairs(data.summary):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.set(xscale="log", xlim=(min(finite.min(), 1) / 1.35, max(finite.max(), 1) * 1.35))
        axes.axvline(1, color=MUTED, linewidth=1)
        for position, (name, (value, low, high)) in enumerate(zip(data.names, ends, strict=True)):
            _interval(axes, position, (value, low, high), color=data.colours[name], linewidth=3)
            if 0 < value < math.inf:
                axes.plot(value, position, "o", color=data.colours[name], markeredgecolor=INK)
        _rows(axes, data, "times as fast as the baseline (log scale)")
        log_ticks(axes.xaxis, "×")

    caption = "The lines are 95% intervals. One that touches 1× is no clear difference."
    if np.isnan(ends[:, 1]).any():
        caption += " A dot with no line has too few runs for an interval."
    if np.isinf(ends).any() or (ends == 0).any():
        caption += " An arrow is an end that misses leave open."
    title = f"Speed-up over {baseline}" + (f" to {reward_words(data.summary)}" if by_reward else "")
    return picture("speedups", title, caption, data.labels(), data.height, draw)


def learning(data: Data, against: str) -> Picture | None:
    curve = data.curve[np.isfinite(data.curve[against]) & np.isfinite(data.curve["value"])]
    goal = data.summary.manifest.goal
    having = set(curve["configuration"])
    names = [name for name in dict.fromkeys([*data.best(MOST_PANELS), *data.summary.rows]) if name in having]
    if not (names := names[:MOST_PANELS]):
        return None
    columns = min(len(names), 2 if len(names) == 4 else 3)
    lines = math.ceil(len(names) / columns)
    shown = curve[curve["configuration"].isin(names)]
    ends = shown.groupby("configuration")[[against, "value"]].agg(np.ptp)
    alike = (ends.median() >= ALIKE * shown[[against, "value"]].agg(np.ptp)).all()
    shared = bool(alike or not data.summary.manifest.imported)
    lasts = shown.groupby("configuration")[against].max()
    unit, per = ("steps", 1) if against == "step" else time_unit(lasts.max())
    wide = shared and against == "seconds" and lasts.max() > WIDE * lasts.min() > 0

    def draw(figure: Figure) -> None:
        panels = figure.subplots(lines, columns, sharex=shared, sharey=shared, squeeze=False).ravel()
        for index, (name, axes) in enumerate(zip(names, panels, strict=False)):
            for _, run in curve[curve["configuration"] == name].groupby(["run", "behavior"], dropna=False):
                kept = thinned(run, MOST_POINTS)
                marker = "." if len(run) < 5 else ""
                at = kept[against] / per
                axes.plot(at, kept["value"], color=data.colours[name], linewidth=1, marker=marker)
            if goal:
                axes.axhline(goal["reward"], color=INK, linewidth=0.8, linestyle="--")
            axes.set_title(wrap(data.label(name), 62 // columns), fontsize=9)
            if index + columns >= len(names):
                axes.set_xlabel(unit + " (log)" * bool(wide))
                axes.tick_params(labelbottom=True)
        for axes in panels[: len(names)]:
            if wide:
                axes.set_xscale("log")
                log_ticks(axes.xaxis, most=4)
                continue
            axes.set_xlim(left=0)
            axes.xaxis.set(major_locator=ticker.MaxNLocator(3 if columns == 3 else 4), major_formatter=Plain())
        panels[lines // 2 * columns].set_ylabel(wrap(data.curve_name, 20 * lines + 8))
        for unused in panels[len(names) :]:
            unused.set_visible(False)

    title = f"{data.curve_name[0].upper()}{data.curve_name[1:]} against {'steps' if against == 'step' else 'time'}"
    caption = "Each line is a run." + " The dashed line is the goal." * bool(goal)
    caption += "" if shared else " Each panel has its own scales."
    return picture(f"reward-{against}", title, caption, data.labels(len(names)), max(3.4, 1.3 + 1.6 * lines), draw)


def side_by_side(data: Data, name: str, title: str, units: dict[str, str]) -> Picture | None:
    if data.runs[list(units)].isna().all().any():
        return None

    def draw(figure: Figure) -> None:
        for axes, (column, unit) in zip(figure.subplots(1, len(units), sharey=True), units.items(), strict=True):
            _dots(axes, data, data.runs, column)
            _rows(axes, data, unit)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4))
            if column not in ("final_reward", "eval_return"):
                axes.set_xlim(0, axes.get_xlim()[1] * 1.05)

    caption = "Each dot is a run." + " A line is the 95% interval over its episodes." * ("eval_return" in units)
    return picture(name, title, caption, data.labels(), data.height, draw)


def scaling_curves(data: Data) -> Picture | None:
    if not data.summary.manifest.scaling or not (curves := scaling.curves(data.summary.arms)):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for curve, (shade, marker) in zip(curves, (("#111111", "o"), ("#30709e", "s"), ("#999999", "^")), strict=False):
            medians = {
                players: stats.median(arm.known("steps_per_second")).value for players, arm in curve.levels.items()
            }
            axes.plot(list(medians), list(medians.values()), color=shade, marker=marker, label=curve.label)
            for arm in curve.levels.values():
                axes.plot(arm.numbers("envs"), arm.numbers("steps_per_second"), ".", color=shade, alpha=0.4)
            knee = scaling.knee(curve.levels).players
            axes.plot(knee, medians[knee], "o", markersize=15, fillstyle="none", color=shade)
            if law := scaling.fit(curve.levels):
                players = np.geomspace(min(medians), max(medians))
                axes.plot(players, law.rate(players), ":", color=shade)
        levels = sorted({players for curve in curves for players in curve.levels})
        axes.set(xscale="log", xlabel="players (log scale)", ylabel="steps per second", ylim=(0, 1.1 * axes.dataLim.y1))
        axes.set_xticks(levels, [str(level) for level in levels])
        axes.minorticks_off()
        axes.legend()

    caption = "Small dots are runs, and lines join medians. A ring marks the knee; a dotted line is a fitted law."
    return picture("scaling", "Steps per second against the number of players", caption, data.labels(), 4.2, draw)


FIGURES: list[Callable[[Data], Picture | None]] = [
    scaling_curves,
    gains.gains,
    common_reward,
    ranking,
    speedups,
    partial(learning, against="seconds"),
    partial(learning, against="step"),
    diagnosis_figures.signals,
    diagnosis_figures.time_split,
    partial(
        side_by_side,
        name="resources",
        title="CPU and memory, trainer and players together",
        units={"cpu_seconds": "CPU seconds", "peak_memory_mb": "peak memory (MB)"},
    ),
    partial(
        side_by_side,
        name="final-reward",
        title="Final reward beside speed",
        units={"steps_per_second": "steps per second", "final_reward": "last mean reward"},
    ),
    partial(
        side_by_side,
        name="evaluation",
        title="How the saved models play",
        units={"eval_return": "average return", "eval_episode_length": "steps in an episode"},
    ),
    actions,
    search.progress,
    search.importances,
]
