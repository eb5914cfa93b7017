"""The whole analysis of one study. Every output (terminal, HTML, Markdown, CSV, JSON) is made from these values."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from mlagents_bench.analysis import acceleration, caveats, common_reward, diagnosis, pairing, quality, scaling
from mlagents_bench.analysis.curves import Curves
from mlagents_bench.analysis.diagnosis.findings import RunDiagnosis
from mlagents_bench.analysis.open_intervals import OpenIntervals, find_open_intervals
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.analysis.verdict import StudyVerdict, decide
from mlagents_bench.collect import migrations, schema, stored
from mlagents_bench.collect.runs import Tables


@dataclass(frozen=True)
class Conclusions:
    """What follows from a study's summary, as numbers and codes. analysis.json holds exactly these fields."""

    ranking: list[str]  # the configurations that have a rank, the fastest first
    verdict: StudyVerdict  # on the metric that the study is judged by
    second_verdict: StudyVerdict | None  # with no goal: on the other of steps per second and the common reward
    play_quality: quality.PlayQuality
    requirements: list[quality.RequirementResult]
    trainer_pairs: list[acceleration.Pair]
    compares_trainers: bool  # whether the study is nothing but such pairs, so that its ranking means little
    scaling: scaling.ScalingResult | None
    open_intervals: OpenIntervals | None
    notes: list[caveats.Caveat]
    warnings: list[caveats.Caveat]
    failed_runs: int


class StudyAnalysis:
    """Analyses a study's collected tables, and leaves them unchanged.

    `exported_runs` is the study's last runs.csv. If the curves are lost, it supplies the values that came from them.
    """

    def __init__(self, tables: Tables, exported_runs: pd.DataFrame | None = None) -> None:
        self.tables = tables
        self.manifest = tables.manifest
        self._curves = Curves(tables.scalars)
        collected = migrations.without_returns_against_itself(self.manifest, tables.runs)
        self.runs = self._join_curve_values(collected, exported_runs)
        self.summary = Summary(self.manifest, self.runs)

    @classmethod
    def load(cls, study: Path) -> "StudyAnalysis":
        """Analyses the tables that are stored in a study's folder. Raises `Damaged` if they cannot be read."""
        with stored.damage_guard(study):
            tables = stored.read_tables(study)
            return cls(tables, stored.read_runs_csv(study) if tables.scalars.empty else None)

    def _join_curve_values(self, collected: pd.DataFrame, exported: pd.DataFrame | None) -> pd.DataFrame:
        """Returns the collected runs with the columns of `schema.FROM_ANALYSIS` beside them."""

        def joined(values: pd.DataFrame) -> pd.DataFrame:
            return collected.join(values.reindex(columns=list(schema.FROM_ANALYSIS)).astype(schema.FROM_ANALYSIS))

        if exported is not None and exported["run"].equals(collected["run"]):
            return joined(exported)
        if self.manifest.goal:
            return joined(pairing.identical_curves(self.manifest, collected, self._curves))
        by_rate = Summary(self.manifest, joined(pd.DataFrame()))
        return joined(common_reward.times_to_common_reward(by_rate, collected, self._curves))

    @cached_property
    def diagnoses(self) -> list[RunDiagnosis]:
        """The findings and the advice for each run."""
        return diagnosis.diagnose(self.manifest, self.runs, self._curves)

    @property
    def counted_diagnoses(self) -> list[RunDiagnosis]:
        """The diagnoses to show: all of an import, and for a study those of the runs that its estimates count."""
        counted = set(self.summary.counted["run"])
        return [one for one in self.diagnoses if self.manifest.imported or one.run in counted]

    @cached_property
    def conclusions(self) -> Conclusions:
        """The verdict on the study, with all that qualifies it."""
        summary = self.summary
        second_verdict = None
        if summary.ranked_by_reward:
            second_verdict = decide(summary, "rate" if summary.metric == "common-reward" else "common-reward")
        return Conclusions(
            ranking=summary.order,
            verdict=decide(summary, summary.metric),
            second_verdict=second_verdict,
            play_quality=quality.compare_play(summary),
            requirements=quality.check_requirement(summary),
            trainer_pairs=acceleration.pairs(summary),
            compares_trainers=acceleration.compares_trainers(summary),
            scaling=scaling.analyse(summary.arms, summary.host) if self.manifest.scaling and summary.host else None,
            open_intervals=find_open_intervals(summary, summary.compared),
            notes=list(caveats.notes(summary)),
            warnings=list(caveats.warnings(summary)),
            failed_runs=len(summary.failed),
        )
