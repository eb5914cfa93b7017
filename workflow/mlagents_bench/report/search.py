"""The figures of a search."""

from matplotlib import ticker
from matplotlib.figure import Figure

from mlagents_bench.report.canvas import INK, MUTED, PALETTE, Picture, picture, wrap
from mlagents_bench.report.data import FigureData
from mlagents_bench.report.differences import short


def progress(data: FigureData) -> Picture | None:
    """Plots each run of the search, and the best candidate so far, against the search's time."""
    search = data.search
    if not (search and search.points):
        return None
    has_goal = bool(data.summary.manifest.goal)
    unit_seconds = 60 if search.seconds < 3 * 3600 else 3600

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for stopped, marker, colour, label in (
            (True, "^", "#b5b5b5", "stopped before the goal"),
            (False, "o", PALETTE[0], "a run"),
        ):
            if shown := [point for point in search.points if point.stopped == stopped]:
                at, values = [point.at / unit_seconds for point in shown], [point.value for point in shown]
                axes.scatter(at, values, 16, marker=marker, color=colour, label=label)
        if search.leaders:
            at, values = (
                [point.at / unit_seconds for point in search.leaders],
                [point.value for point in search.leaders],
            )
            axes.step(
                [*at, search.points[-1].at / unit_seconds],
                [*values, values[-1]],
                where="post",
                color=INK,
                label="the best so far",
            )
        axes.set(
            xlabel=f"{'minutes' if unit_seconds == 60 else 'hours'} of search",
            xlim=(0, None),
            yscale="log" if has_goal else "linear",
        )
        axes.set_ylabel("seconds to the goal (log scale)" if has_goal else "steps per second")
        if has_goal:
            axes.yaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 3, 5, 7)), minor_locator=ticker.NullLocator())
            axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0)

    caption = "These runs chose the winner, so their times are optimistic (selection bias)."
    caption += " Only the confirmation above is evidence."
    if search.leaders:
        caption += " The line is the best candidate's geometric mean over its seeds so far."
    title = f"{'The best time' if has_goal else 'Rates'} against search time"
    return picture("search", title, caption, data.labels(), 3.8, draw)


def importances(data: FigureData) -> Picture | None:
    """Plots how much each setting mattered in the race."""
    shares = data.search.importances if data.search else {}
    if not shares:
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.barh(range(len(shares)), [100 * share for share in shares.values()], 0.7, color=MUTED)
        axes.set_yticks(range(len(shares)), [wrap(short(name), 28) for name in shares])
        axes.set(ylim=(len(shares) - 0.5, -0.5), xlabel="share (%)")
        axes.grid(False, axis="y")

    caption = "What sets the fastest quarter of the race's trials apart, by Optuna's PED-ANOVA. "
    caption += "It is a rough guide, and has no interval."
    return picture("importances", "Which settings mattered", caption, data.labels(), 1.5 + 0.26 * len(shares), draw)
