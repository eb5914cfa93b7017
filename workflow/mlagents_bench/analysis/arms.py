"""The finished runs of one configuration (an arm of the experiment), and the ratios between two arms."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlagents_bench.analysis import stats, stratified
from mlagents_bench.analysis.stats import Estimate, Sample
from mlagents_bench.collect.schema import LEFT_BEHIND, UNFINISHED

Measure = Literal["seconds", "steps", "rate"]  # to the goal, or steps per second


def one_row_per_run(rows: pd.DataFrame, behavior: str | None) -> pd.DataFrame:
    """Merges the rows of a run's behaviors. `behavior` is the one that the goal names, if any.

    Where none is named, the behaviors' steps add up, and the slowest behavior decides the outcome and the times.
    """
    if behavior:
        rows = rows[rows["behavior"].eq(behavior).fillna(False) | rows["outcome"].isin(UNFINISHED)]
    warnings = rows["warnings"].dropna().groupby(rows["run"]).agg("\n".join)
    rows = rows[~rows["not_ranked"].isin([LEFT_BEHIND])]
    missed = rows["common_reward"].notna() & rows["seconds_to_common_reward"].isna()
    rows = rows.assign(seconds_to_common_reward=rows["seconds_to_common_reward"].mask(missed, np.inf))
    worst_first = rows["outcome"].map({**dict.fromkeys(UNFINISHED, 0), "budget": 1, "reached": 2}).astype(float)
    grouped = rows.loc[worst_first.sort_values(kind="stable").index].groupby("run")
    runs: pd.DataFrame = grouped.first().assign(
        **grouped[["steps", "steps_per_second"]].sum(min_count=1),
        **grouped[["steps_to_goal", "seconds_to_goal", "seconds", "seconds_to_common_reward"]].max(),
        **grouped[["cycles", "requirement_met", "common_reward_progress"]].min(),
        warnings=warnings,
    )
    runs.loc[runs["outcome"].isin(["reached"]), "reason"] = None
    return runs.reindex(rows["run"].unique()).rename_axis("run").reset_index()


@dataclass(frozen=True)
class Arm:
    """The finished runs of one configuration, each as a row of the table of runs."""

    runs: list[dict[Any, Any]]
    sequential: bool = False  # whether its number of seeds was chosen by looking at the results (`seeds: auto`)

    def numbers(self, column: str) -> npt.NDArray[np.float64]:
        """Returns a column of the runs, with NaN for an empty cell."""
        return np.array([np.nan if run[column] is None else run[column] for run in self.runs], float)

    def known(self, column: str) -> npt.NDArray[np.float64]:
        """Returns a column of the runs, without its empty cells."""
        values = self.numbers(column)
        return values[~np.isnan(values)]

    def to_goal(self, unit: str) -> Sample:
        """Returns what each run spent on the goal. `unit` is `seconds` or `steps`."""
        reached = np.array([run["outcome"] == "reached" for run in self.runs], bool)
        spent = np.where(reached, self.numbers(f"{unit}_to_goal"), self.numbers(unit))
        return Sample(spent[~np.isnan(spent)], reached[~np.isnan(spent)])

    def sample(self, column: str) -> Sample:
        """Returns a column that has no misses, such as a rate."""
        values = self.known(column)
        return Sample(values, np.ones(len(values), bool))

    def to_common_reward(self) -> Sample:
        """Returns the seconds that each run spent on the common reward."""
        seconds = self.numbers("seconds_to_common_reward")
        spent = np.where(np.isinf(seconds), self.numbers("seconds"), seconds)
        return Sample(spent[~np.isnan(spent)], np.isfinite(seconds)[~np.isnan(spent)])

    @property
    def misses(self) -> int:
        """The number of runs that did not reach the goal."""
        return sum(run["outcome"] != "reached" for run in self.runs)

    @property
    def by_seed(self) -> dict[int, dict[Any, Any]]:
        """The runs that we trained, by seed. Imported runs have no batch, and are left out."""
        return {run["seed"]: run for run in self.runs if run["batch"]}


def _pairs(one: Arm, other: Arm) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
    """Returns the two runs of each seed that both arms have."""
    ours, theirs = one.by_seed, other.by_seed
    return [(ours[seed], theirs[seed]) for seed in sorted(ours.keys() & theirs.keys())]


def crosses_batches(one: Arm, other: Arm) -> bool:
    """Returns whether the arms lack pairs of runs that one command trained. A machine drifts between commands."""
    pairs = _pairs(one, other)
    return not pairs or any(ours["batch"] != theirs["batch"] for ours, theirs in pairs)


def _comparable(one: Arm, other: Arm) -> tuple[Arm, Arm, float]:
    """Returns the runs to compare, and the tail probability for their interval.

    Under `seeds: auto` only shared seeds count, so a decided comparison stays as it was while the baseline gets more.
    """
    if not one.sequential:
        return one, other, stats.TAIL
    pairs = _pairs(one, other)
    return Arm([ours for ours, _ in pairs]), Arm([theirs for _, theirs in pairs]), stats.tail_at_look(len(pairs))


def rate_ratio(one: Arm, other: Arm) -> Estimate:
    """Estimates the ratio of steps per second. It is above 1 where `one` is faster."""
    one, other, tail = _comparable(one, other)
    if crosses_batches(one, other):
        return stats.ratio_of_all_pairs(one.sample("steps_per_second"), other.sample("steps_per_second"), tail)
    ours, theirs = _paired_values(one, other, "rate")
    return stats.ratio_in_blocks(ours, theirs, tail)


def paired(one: Arm, other: Arm) -> bool:
    """Returns whether the two arms learnt identically on each seed, so that only their speed differs."""
    one, other, tail = _comparable(one, other)
    pairs = _pairs(one, other)
    if crosses_batches(one, other) or not all(ours["curve"] and ours["curve"] == its["curve"] for ours, its in pairs):
        return False
    # With four or five seeds only the unpaired test gives an interval, so pairing would lose it.
    return bool(stats.median_rank(len(pairs), tail) or not stats.ratio_rank(len(one.runs), len(other.runs), tail))


def _seconds_to_common_step(*pair: dict[Any, Any]) -> list[float]:
    """Returns the time of each of two identical runs at the last step that both took."""
    times = [json.loads(run["curve_seconds"]) for run in pair]
    step = max(times[0].keys() & times[1].keys(), key=int)
    return [seconds[step] for seconds in times]


def _paired_values(one: Arm, other: Arm, measure: str) -> npt.NDArray[np.float64]:
    """Returns a row for each arm, with a column for each shared seed. Only rates suit runs that learnt differently."""
    pairs = _pairs(one, other)
    if measure == "rate":
        return np.array([[run["steps_per_second"] for run in pair] for pair in pairs], float).T
    return np.array([_seconds_to_common_step(*pair) if measure == "seconds" else [1, 1] for pair in pairs], float).T


def goal_ratio(one: Arm, other: Arm, unit: str = "seconds") -> Estimate:
    """Estimates the ratio of `seconds` or `steps` to the goal. It is above 1 where `one` needs fewer."""
    are_paired = paired(one, other)
    one, other, tail = _comparable(one, other)
    if not are_paired:
        return stats.ratio_of_all_pairs(other.to_goal(unit), one.to_goal(unit), tail)
    ours, theirs = _paired_values(one, other, unit)
    return stats.ratio_in_blocks(theirs, ours, tail)


def study_ratio(one: Arm, other: Arm, measure: Measure) -> stratified.StudyRatio | None:
    """Returns the ratio of `goal_ratio` or `rate_ratio` in the form that is averaged over studies, if there is one."""
    has_identical_runs = paired(one, other)
    one, other, _ = _comparable(one, other)
    if measure == "rate":
        samples = one.sample("steps_per_second"), other.sample("steps_per_second")
        are_paired = not crosses_batches(one, other)
    else:
        samples = other.to_goal(measure), one.to_goal(measure)
        are_paired = has_identical_runs and not (one.misses or other.misses)  # two misses say nothing of the goal
    if not all(len(sample.spent) and sample.spent.min() > 0 for sample in samples):
        return None
    if not are_paired:
        return stratified.of_all_pairs(*samples)
    ours, theirs = _paired_values(one, other, measure)
    return stratified.of_blocks(ours / theirs if measure == "rate" else theirs / ours)


def reward_ratio(one: Arm, other: Arm) -> Estimate:
    """Estimates the ratio of times to the common reward. It is above 1 where `one` is faster."""
    one, other, tail = _comparable(one, other)
    return stats.ratio_of_all_pairs(other.to_common_reward(), one.to_common_reward(), tail)
