"""The figure of the actions that the saved models chose in evaluation."""

import json
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from mlagents_bench.report.canvas import Picture, picture, wrap
from mlagents_bench.report.data import FigureData

MAX_ROWS = 6
MAX_COLUMNS = 4


def _pooled(data: FigureData, name: str) -> dict[tuple[str, int], Any]:
    """The counts of each discrete branch and each continuous dimension, over a configuration's runs."""
    pooled: dict[tuple[str, int], Any] = {}
    for run in data.summary.arms[name].runs:
        for kind, histograms in json.loads(run["eval_actions"] or "{}").items():
            for index, counts in enumerate(histograms):
                pooled[kind, index] = pooled.get((kind, index), 0) + np.array(counts)
    return pooled


def actions(data: FigureData) -> Picture | None:
    """Draws a histogram of each action, for the fastest configurations."""
    rows = {name: pooled for name in data.best(MAX_ROWS) if (pooled := _pooled(data, name))}
    every = list(dict.fromkeys(key for pooled in rows.values() for key in pooled))
    if not every:
        return None
    columns = every[:MAX_COLUMNS]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(rows), len(columns), sharex="col", sharey=True, squeeze=False)
        for (name, pooled), line in zip(rows.items(), panels, strict=True):
            line[0].set_title(wrap(name, 80, 2), loc="left", fontsize=9, in_layout=len(columns) == 1 or len(name) < 20)
            line[0].set_ylabel("% of steps")
            for (kind, index), axes in zip(columns, line, strict=True):
                counts = pooled.get((kind, index), np.zeros(1))
                discrete = kind == "discrete"
                width = 1 if discrete else 2 / len(counts)
                centres = np.arange(len(counts)) * width + (0 if discrete else width / 2 - 1)
                axes.bar(centres, 100 * counts / max(counts.sum(), 1), 0.85 * width, color=data.colours[name])
                axes.xaxis.set_major_locator(ticker.MaxNLocator(5 if discrete else 2, integer=True))
                axes.grid(False, axis="x")
        for (kind, index), axes in zip(columns, panels[-1], strict=True):
            axes.set_xlabel(f"choice in branch {index}" if kind == "discrete" else f"continuous action {index}")
        figure.get_layout_engine().set(hspace=0.15)  # type: ignore[union-attr, call-arg]

    caption = "Over all of a configuration's runs. Choices count from 0; -1 and 1 stand for an action's bounds."
    if len(every) > len(columns):
        caption += f" These are {len(columns)} of {len(every)} actions; eval_actions in runs.csv has all."
    return picture(
        "actions", "Actions chosen in evaluation", caption, data.labels(len(rows)), 1.3 + 1.3 * len(rows), draw
    )
