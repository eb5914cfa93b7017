"""What a study's figures are drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np
import pandas as pd

from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report.canvas import BASELINE, PALETTE, wrap
from mlagents_bench.store.analysis import Diagnoses
from mlagents_bench.store.search import Account
from mlagents_bench.wording import listing

MOST_ROWS = 20
NAME_COLUMNS = 22


def thinned(points: pd.DataFrame, most: int) -> pd.DataFrame:
    return points.iloc[np.unique(np.linspace(0, len(points) - 1, most).astype(int))]


@dataclass
class Data:
    summary: Summary
    curve: pd.DataFrame  # the scalars of the tag that the study follows
    curve_name: str
    order: list[str]  # the configurations to draw
    diagnosed: Diagnoses
    signals: pd.DataFrame  # the scalars to look at in the runs that did not learn
    search: Account | None = None  # of the search that this study confirms

    def best(self, most: int) -> list[str]:
        """The fastest configurations, always with the baseline."""
        ranked, baseline = self.order, self.summary.manifest.baseline
        return [*ranked[: most - 1], baseline] if baseline in ranked[most:] else ranked[:most]

    def only(self, names: list[str]) -> "Data":
        return replace(self, order=names)

    def label(self, name: str) -> str:
        return f"{name} (not ranked)" if name in self.summary.not_ranked else name

    @cached_property
    def names(self) -> list[str]:
        return self.best(MOST_ROWS)

    @cached_property
    def colours(self) -> dict[str, tuple[float, float, float]]:
        """By rank, so that the leaders differ most."""
        summary = self.summary
        names = dict.fromkeys([*summary.order, *summary.ranked, *summary.rows])
        others = [name for name in names if name != summary.manifest.baseline or len(names) == 1]
        return dict.fromkeys(names, BASELINE) | dict(zip(others, cycle(PALETTE)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.summary.counted[self.summary.counted["configuration"].isin(self.names)]

    @property
    def height(self) -> float:
        lines = max(wrap(self.label(name), NAME_COLUMNS).count("\n") + 1 for name in self.names)
        return 1.7 + len(self.names) * max(0.3, 0.19 * lines)

    def labels(self, shown: int | None = None) -> list[str]:
        shown, total = shown or len(self.names), len(self.order)
        accelerated = self.summary.manifest.accelerated
        possible = {
            "Built-in player, not Unity.": (self.runs["engine"] == "builtin").any()
            or bool(self.search and self.summary.manifest.configurations[0].engine == "builtin"),
            "Graphics were drawn in software, with no GPU.": (
                self.runs["graphics"] & self.runs["runtime"].notna()
            ).any(),
            f"Trained with mlagents-fast: {listing(accelerated)}.": bool(accelerated),
            "Some comparisons cross batches.": any(row.get("crosses_batches") for row in self.summary.rows.values()),
            f"Shows {shown} of {total} configurations: the fastest, and the baseline.": shown < total,
        }
        return [label for label, applies in possible.items() if applies]
