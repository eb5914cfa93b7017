"""The style that all figures share, and how they are saved."""

import base64
import io
import logging
import math
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure

WIDTH = 5.8  # inches: narrow enough to be read on a phone
NAME_COLUMNS = 22  # a configuration's name is wrapped at this width
INK, MUTED = "#222222", "#6b6b6b"
# From Okabe and Ito's and Tol's palettes for the colour-blind: those that stand out from white by 3 to 1 or more.
PALETTE = list(sns.color_palette(["#0072b2", "#d55e00", "#009e73", "#aa4499", "#332288", "#997700", "#cc6677"]))
LOG_MARKS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3))
BASELINE = (0.4, 0.4, 0.4)


@dataclass(frozen=True)
class Picture:
    """A finished figure. `files` has its content as `png` and as `svg`."""

    name: str
    title: str
    caption: str
    files: dict[str, bytes]

    @property
    def uri(self) -> str:
        """The SVG as a data URI, for a page that needs no other file."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.files["svg"]).decode()


class ThousandsFormatter(ticker.Formatter):
    """Writes thousands as `k` at every tick of an axis that reaches 10,000."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        far = self.axis is not None and max(self.axis.get_view_interval()) >= 10_000
        return f"{x / 1000:,g}k" if far and x else f"{x:,g}"


def time_unit(longest: float) -> tuple[str, int]:
    """Returns the unit for an axis that reaches `longest` seconds, and the seconds in that unit."""
    if longest > 7200:
        return "hours", 3600
    return ("minutes", 60) if longest > 1200 else ("seconds", 1)


def log_ticks(axis: Axis, unit: str = "", most: int = 7) -> None:
    """Puts about `most` round ticks on a logarithmic axis, whose limits must be set already."""
    low, high = axis.get_view_interval()
    marks = next((marks for marks in LOG_MARKS if len(marks) * math.log10(high / low) <= most), (1,))
    axis.set(major_locator=ticker.LogLocator(subs=marks, numticks=99), minor_locator=ticker.NullLocator())
    axis.set_major_formatter(f"{{x:,g}}{unit}")


@cache
def _set_style() -> None:
    japanese = next(file for file in distribution("matplotlib-fontja").files or () if file.suffix == ".ttf")
    font_manager.fontManager.addfont(str(japanese.locate()))
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # it has no bold, and would say so
    sns.set_theme(context="notebook", style="whitegrid", font_scale=0.9)
    mpl.rcParams.update(
        {
            "font.family": ["DejaVu Sans", "IPAexGothic"],
            "text.parse_math": False,  # a dollar sign in a name is a dollar sign
            "svg.hashsalt": "mlagents-bench",  # the same results give the same file
            "grid.color": "#e6e6e6",
            "axes.edgecolor": "#cccccc",
        }
    )


def wrap(text: str, columns: int, lines: int = 3) -> str:
    """Wraps text to `columns` and at most `lines`, at a space or a hyphen if it can. A wide character counts twice."""
    wrapped = []
    line = ""
    for character in text:
        if sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line + character) > columns:
            cut = max(line.rfind(" "), line.rfind("-"), line.rfind("."), line.rfind("/")) + 1 or len(line)
            wrapped.append(line[:cut].rstrip())
            line = line[cut:]
        line += character
    wrapped.append(line)
    if len(wrapped) > lines:  # names that are made from factors differ at their ends
        wrapped = [wrapped[0] + "…", *wrapped[1 - lines :]]
    return "\n".join(wrapped)


def name_rows(axes: Axes, names: list[str], unit: str) -> None:
    """Puts `names` down the y axis, a row for each, and `unit` on the x axis."""
    axes.set_yticks(range(len(names)), [wrap(name, NAME_COLUMNS) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=unit, ylabel="")
    axes.grid(False, axis="y")


def panel_grid(figure: Figure | SubFigure, titles: list[str], columns: int, unit: str, shared: bool) -> list[Axes]:
    """Returns a panel for each title. `unit` goes under each column, and `shared` gives all the same scales."""
    rows = math.ceil(len(titles) / columns)
    panels = list(figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).flat)
    for title, axes in zip(titles, panels, strict=False):
        axes.set_title(wrap(title, 62 // columns), fontsize=9)
        axes.xaxis.set(major_locator=ticker.MaxNLocator(3), major_formatter=ThousandsFormatter())
    for axes in panels[len(titles) - columns : len(titles)]:
        axes.set_xlabel(unit)
        axes.tick_params(labelbottom=True)
    for unused in panels[len(titles) :]:
        unused.set_visible(False)
    return panels[: len(titles)]


def picture(
    name: str, title: str, caption: str, labels: list[str], height: float, draw: Callable[[Figure], None]
) -> Picture:
    """Draws and saves a figure of `height` inches. `draw` fills it.

    `labels` are footnotes that limit its meaning. They are drawn into it, so they stay with it when it is copied.
    """
    _set_style()
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    heading = wrap(title, 58)
    figure.suptitle(heading, x=0.01, ha="left", fontweight="bold", fontsize=11)
    if labels:
        figure.supxlabel(wrap(" ".join(labels), 90, lines=5), x=0.01, ha="left", fontsize=8.5, color=MUTED)
    draw(figure)
    saved = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables still have such a name in full
        for suffix, metadata in (("png", {"Software": None}), ("svg", {"Date": None, "Creator": None})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=150, metadata=metadata)
            figure.set_layout_engine("none")  # laid out once
            saved[suffix] = buffer.getvalue()
    return Picture(name, " ".join([f"{title}.", *labels]), caption, saved)
