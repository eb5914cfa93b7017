"""The figures of the mean over studies: the performance profile, the speed-ups, and a small plot for each study."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from mlagents_bench.analysis.arms import Measure
from mlagents_bench.analysis.overall import Overall
from mlagents_bench.analysis.profile import profiles
from mlagents_bench.report import canvas
from mlagents_bench.report.canvas import INK, MUTED, PALETTE, Picture, log_ticks, picture, wrap
from mlagents_bench.report.colours import Colours
from mlagents_bench.report.overall_text import MEASURES, OverallText, studies

MAX_PANELS = 24
LEGEND_COLUMNS = 3
LEGEND_ROW_INCHES = 0.24


@dataclass(frozen=True)
class OverallFigures:
    """Draws them. `curves` has each study's learning curves, by its name."""

    overall: Overall
    text: OverallText
    colours: Colours
    curves: Mapping[str, pd.DataFrame]

    def __iter__(self) -> Iterator[Picture]:
        yield self._profile()
        for measure in self.text.means:
            yield self._speedups(measure)
        for measure in self.text.means:
            yield self._each_study(measure)

    @property
    def _names(self) -> list[str]:
        """The baseline, and as many of the fastest configurations as have colours of their own."""
        ranked = dict.fromkeys(name for means in self.text.means.values() for name in means)
        challengers = [name for name in ranked if name != self.overall.baseline]
        return [*challengers[: len(PALETTE)], self.overall.baseline]

    @property
    def _legend_height(self) -> float:
        return LEGEND_ROW_INCHES * math.ceil(len(self._names) / LEGEND_COLUMNS) + 0.1

    def _narrowed_to(self, measure: Measure) -> str:
        """Names the studies on which the configurations are compared. It is empty if those are all of them."""
        common = len(self.text.common[measure].studies_of(measure))
        if common == len(self.overall.studies_of(measure)):
            return ""
        return f"the {studies(common)} that have every configuration"

    def _under_legend(self, figure: Figure, height: float) -> SubFigure:
        """Draws the legend of the configurations, and returns the `height` inches below it."""
        legend, body = figure.subfigures(2, height_ratios=[self._legend_height, height], squeeze=False).flat
        lines = [Line2D([], [], color=self.colours[name], linewidth=2.5) for name in self._names]
        made = legend.legend(lines, [" "] * len(lines), loc="center", ncols=LEGEND_COLUMNS, frameon=False, fontsize=9)
        for text, name in zip(made.get_texts(), self._names, strict=True):  # as a label, _old would be hidden
            text.set_text(wrap(name, canvas.NAME_COLUMNS, 2))
        assert isinstance(body, SubFigure)
        return body

    def _profile(self) -> Picture:
        height = 2.9

        def draw(figure: Figure) -> None:
            body = self._under_legend(figure, height)
            panels = body.subplots(1, len(self.text.means), sharey=True, squeeze=False)[0]
            for measure, axes in zip(self.text.means, panels, strict=True):
                common = self.text.common[measure]
                found = {name: one for name, one in profiles(common, measure).items() if name in self._names}
                right = 1.3 * max(one.factors.max(initial=1.5) for one in found.values())
                for name, (factors, shares) in found.items():
                    steps = [1, *factors, right], [0, *shares, shares.max(initial=0)]
                    axes.step(*steps, where="post", color=self.colours[name], linewidth=1.8, clip_on=False)
                compared = self._narrowed_to(measure) or studies(len(common.studies_of(measure)))
                title = f"{MEASURES[measure].capitalize()}\n{wrap(f'({compared})', 30)}"
                axes.set_title(title, fontsize=9)
                axes.set(xscale="log", xlim=(1, right), ylim=(0, 1.02), xlabel="factor of the best run (log)")
                axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
                log_ticks(axes.xaxis, "×", most=5)
            panels[0].set_ylabel("share of the runs")

        caption = "The share of each configuration's runs that came within a factor of their study's best run. "
        caption += "Higher and further left is better."
        if self.overall.has_goal:
            caption += " A miss never counts, so a line ends at the share that reached the goal."
        total = height + self._legend_height + 0.9
        return picture("profile", "Performance profile", caption, self.text.labels, total, draw)

    def _speedups(self, measure: Measure) -> Picture:
        means = self.text.common[measure].means(measure)
        names = [name for name in means if name in self._names[:-1]]
        dots = {name: np.exp([ratio.capped for ratio in means[name].ratios.values()]) for name in names}
        every = np.concatenate([[1], *dots.values(), *(means[name].speedup.capped for name in names)])
        every = every[np.isfinite(every) & (every > 0)]
        has_misses = any(mean.missed_runs for mean in means.values())

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            axes.set(xscale="log", xlim=(every.min() / 1.25, every.max() * 1.25))
            axes.axvline(1, color=MUTED, linewidth=1)
            for row, name in enumerate(names):
                value, low, high = means[name].speedup.capped
                offsets = 0.6 * ((np.arange(len(dots[name])) + 0.5) / len(dots[name]) - 0.5)
                axes.scatter(dots[name], row + offsets, 30, [self.colours[name]], edgecolor="white", linewidth=0.5)
                axes.hlines(row, low, high, color=INK, linewidth=1.5)
                axes.vlines(value, row - 0.3, row + 0.3, color=INK, linewidth=2)
            unit = "speed-up within the budget" if has_misses else "speed-up"
            canvas.name_rows(axes, names, f"{unit} (log scale)")
            log_ticks(axes.xaxis, "×")

        caption = "Each dot is a study. The upright bar is the geometric mean, and the line its 95% interval."
        text = self.text.measures[measure]
        title = ", in ".join(filter(None, [text.heading, self._narrowed_to(measure)]))
        return picture(f"speedups-{measure}", title, caption, text.labels, 1.9 + 0.5 * len(names), draw)

    def _each_study(self, measure: Measure) -> Picture:
        shown = self.overall.studies_of(measure)[:MAX_PANELS]
        against = "step" if measure == "steps" else "seconds"
        unit = "steps" if measure == "steps" else "seconds"
        columns = 2 if len(shown) in (2, 4) else 3
        height = 0.4 + 1.45 * math.ceil(len(shown) / columns)

        def draw(figure: Figure) -> None:
            body = self._under_legend(figure, height)
            titles = [study.manifest.name for study in shown]
            panels = canvas.panel_grid(body, titles, columns, f"{unit} (log)", shared=False)
            for study, axes in zip(shown, panels, strict=True):
                curves = self.curves[study.manifest.name]
                curves = curves[(curves[against] > 0) & curves["configuration"].isin(self._names)]
                for (name, *_), run in curves.groupby(["configuration", "run", "behavior"], dropna=False):
                    marker = "." if len(run) < 3 else ""
                    axes.plot(run[against], run["value"], color=self.colours[str(name)], linewidth=0.8, marker=marker)
                if study.manifest.goal:
                    axes.axhline(study.manifest.goal["reward"], color=INK, linewidth=0.8, linestyle="--")
                if len(curves):
                    axes.set_xscale("log")
                    log_ticks(axes.xaxis, most=4)
                    axes.xaxis.set_major_formatter(canvas.ThousandsFormatter())
                axes.yaxis.set_major_locator(ticker.MaxNLocator(3))
                axes.tick_params(labelsize=7.5, pad=0)
            body.supylabel("reward", fontsize=10)

        caption = "Each line is a run, and each panel has its own scales."
        if self.overall.has_goal:
            caption += " The dashed line is the goal."
        if len(shown) < len(self.overall.studies_of(measure)):
            caption += f" It shows the first {len(shown)} studies."
        title = f"Learning in each study, against {unit}"
        labels = self.text.measures[measure].labels
        return picture(f"studies-{measure}", title, caption, labels, height + self._legend_height + 0.9, draw)
