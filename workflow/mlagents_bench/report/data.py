"""The values that a study's figures are drawn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlagents_bench.analysis.diagnosis.findings import RunDiagnosis
from mlagents_bench.analysis.study import Conclusions, StudyAnalysis
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema
from mlagents_bench.contract import ELO_TAG, REWARD_TAG
from mlagents_bench.report import player_label
from mlagents_bench.report.canvas import NAME_COLUMNS, wrap
from mlagents_bench.report.colours import Colours, of_study
from mlagents_bench.store.search import Account
from mlagents_bench.wording import listing, tag_words

MAX_ROWS = 20  # configurations in one figure


def thinned(points: pd.DataFrame, most: int) -> pd.DataFrame:
    """Returns at most `most` evenly spaced rows, with the first and the last."""
    return points.iloc[np.unique(np.linspace(0, len(points) - 1, most).astype(int))]


@dataclass
class FigureData:
    """A study's values, and which of its configurations a figure is to draw."""

    summary: Summary
    conclusions: Conclusions
    diagnoses: list[RunDiagnosis]
    scalars: pd.DataFrame  # all of the latest attempts
    curve: pd.DataFrame  # those of the tag that each counted run is judged by
    order: list[str]  # the configurations to draw, the fastest first
    search: Account | None = None  # of the search that this study confirms
    shared_colours: Colours = field(default_factory=dict)  # of the configurations that other studies have too

    @classmethod
    def from_analysis(cls, analysis: StudyAnalysis, search: Account | None) -> "FigureData":
        """Gathers the values for all of a study's configurations."""
        summary = analysis.summary
        conclusions = analysis.conclusions
        first = summary.order
        if conclusions.compares_trainers and len(summary.rows) <= MAX_ROWS:  # each stands beside its partner
            first = [name for pair in conclusions.trainer_pairs for name in (pair.stock, pair.fast)]
        order = list(dict.fromkeys([*first, *summary.ranked, *summary.not_ranked]))

        scalars = analysis.tables.scalars
        scalars = scalars[~(scalars["seconds"] < 0)]  # before 0 lie the attempts that were thrown away
        rows = analysis.runs[~analysis.runs["not_ranked"].isin([schema.LEFT_BEHIND])]
        rows = rows[rows["run"].isin(summary.counted["run"])]
        if behavior := (analysis.manifest.goal or {}).get("behavior"):
            rows = rows[rows["behavior"].isin([behavior])]
        curve = scalars[scalars["tag"].isin(rows["tag"])].merge(rows[["run", "behavior", "tag"]])
        return cls(summary, conclusions, analysis.counted_diagnoses, scalars, curve, order, search)

    def only(self, names: list[str]) -> "FigureData":
        """Returns the same values, for drawing only these configurations."""
        return replace(self, order=names)

    def best(self, most: int) -> list[str]:
        """Returns the fastest `most` configurations. The baseline is always among them."""
        baseline = self.summary.manifest.baseline
        return [*self.order[: most - 1], baseline] if baseline in self.order[most:] else self.order[:most]

    def with_curves(self, curve: pd.DataFrame, most: int) -> list[str]:
        """Returns up to `most` configurations that have points in `curve`, starting with those of `best`."""
        having = set(curve["configuration"])
        return [name for name in dict.fromkeys([*self.best(most), *self.summary.listed]) if name in having][:most]

    def label(self, name: str) -> str:
        """Returns a configuration's name as a figure shows it."""
        return f"{name} (not ranked)" if name in self.summary.not_ranked else name

    @property
    def curve_name(self) -> str:
        """What `curve` measures, such as `mean reward`."""
        tags = list(self.curve["tag"].unique()) or [REWARD_TAG]
        if len(tags) == 1:
            return tag_words(tags[0])
        return "reward or ELO" if ELO_TAG in tags else "reward"

    @cached_property
    def names(self) -> list[str]:
        """The configurations that fit into a figure with a row for each."""
        return self.best(MAX_ROWS)

    @cached_property
    def colours(self) -> Colours:
        """Each configuration's colour in every figure."""
        return of_study(self.summary.listed, self.summary.manifest.baseline, self.shared_colours)

    def thinned_curves(self, most: int) -> pd.DataFrame:
        """Returns `curve` with about `most` points of each run, the first and the last among them."""
        curve = self.curve[np.isfinite(self.curve["value"])]
        runs = curve.groupby(["run", "behavior"], dropna=False)["value"]
        position, length = runs.cumcount(), runs.transform("size")
        stride = -(-length // most)
        kept: pd.DataFrame = curve[(position % stride == 0) | (position == length - 1)]
        return kept

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The counted runs of `names`."""
        return self.summary.counted[self.summary.counted["configuration"].isin(self.names)]

    @property
    def height(self) -> float:
        """The height in inches of a figure with a row for each of `names`."""
        lines = max(wrap(self.label(name), NAME_COLUMNS).count("\n") + 1 for name in self.names)
        return 1.7 + len(self.names) * max(0.3, 0.19 * lines)

    def labels(self, shown: int | None = None) -> list[str]:
        """Returns the footnotes that limit a figure's meaning. `shown` is how many configurations it draws."""
        manifest = self.summary.manifest
        shown = shown or len(self.names)
        labels = []
        if (self.runs["engine"] == "builtin").any() or (self.search and manifest.configurations[0].engine == "builtin"):
            labels.append(player_label.short(manifest))
        if (self.runs["graphics"] & self.runs["runtime"].notna()).any():
            labels.append("Graphics were drawn in software, with no GPU.")
        if manifest.accelerated:
            labels.append(f"Trained with mlagents-fast: {listing(manifest.accelerated)}.")
        if any(caveat.code == "crosses-batches" for caveat in self.conclusions.notes):
            labels.append("Some comparisons cross batches.")
        if shown < len(self.order):
            labels.append(f"Shows {shown} of {len(self.order)} configurations: the fastest, and the baseline.")
        return labels
