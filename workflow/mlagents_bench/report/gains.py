"""The figure of what mlagents-fast gained."""

from matplotlib.figure import Figure

from mlagents_bench.report.canvas import INK, MUTED, PALETTE, Picture, name_rows, picture
from mlagents_bench.report.data import MAX_ROWS, FigureData


def gains(data: FigureData) -> Picture | None:
    """Draws each workload's gain and ceiling, in a study that compares the two trainers."""
    if not data.conclusions.compares_trainers:
        return None
    pairs = data.conclusions.trainer_pairs[:MAX_ROWS]
    ceilings = [pair.ceiling / pair.stock_rate for pair in pairs]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        rows = range(len(pairs))
        axes.barh(rows, [pair.gain.value for pair in pairs], 0.55, color=PALETTE[0], label="mlagents-fast")
        axes.hlines(rows, [pair.gain.low for pair in pairs], [pair.gain.high for pair in pairs], color=INK)
        if any(ceiling > 0 for ceiling in ceilings):
            axes.plot(ceilings, rows, "D", color=PALETTE[1], markeredgecolor=INK, label="the ceiling")
        axes.axvline(1, color=MUTED, linestyle="--", linewidth=1, label="the stock trainer")
        name_rows(axes, [pair.stock for pair in pairs], "steps per second, over the stock trainer's")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0, columnspacing=1)

    caption = "Each bar is the median gain over the pairs, and its line the 95% interval."
    return picture("gains", "What mlagents-fast gains", caption, data.labels(), 2 + 0.36 * len(pairs), draw)
