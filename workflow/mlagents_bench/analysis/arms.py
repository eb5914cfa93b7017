"""A configuration's finished runs, and how two configurations are compared."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.stats import Estimate, Sample
from mlagents_bench.collect.schema import LEFT_BEHIND, UNFINISHED


def per_run(rows: pd.DataFrame, behavior: str | None) -> pd.DataFrame:
    """One row for each run. Where the goal names no behavior, their steps add up, and the slowest one decides."""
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
    runs: list[dict[Any, Any]]
    sequential: bool = False  # its number of seeds was chosen by looking at the results

    def numbers(self, column: str) -> npt.NDArray[np.float64]:
        return np.array([np.nan if run[column] is None else run[column] for run in self.runs], float)

    def known(self, column: str) -> npt.NDArray[np.float64]:
        values = self.numbers(column)
        return values[~np.isnan(values)]

    def to_goal(self, unit: str) -> Sample:
        """`unit` is seconds or steps."""
        reached = np.array([run["outcome"] == "reached" for run in self.runs], bool)
        spent = np.where(reached, self.numbers(f"{unit}_to_goal"), self.numbers(unit))
        return Sample(spent[~np.isnan(spent)], reached[~np.isnan(spent)])

    def sample(self, column: str) -> Sample:
        """Of a figure that has no misses."""
        return Sample(values := self.known(column), np.ones(len(values), bool))

    def to_common_reward(self) -> Sample:
        seconds = self.numbers("seconds_to_common_reward")
        spent = np.where(np.isinf(seconds), self.numbers("seconds"), seconds)
        return Sample(spent[~np.isnan(spent)], np.isfinite(seconds)[~np.isnan(spent)])

    @property
    def misses(self) -> int:
        return sum(run["outcome"] != "reached" for run in self.runs)

    @property
    def blocks(self) -> dict[int, dict[Any, Any]]:
        return {run["seed"]: run for run in self.runs if run["batch"]}


def crosses_batches(one: Arm, other: Arm) -> bool:
    """A machine drifts between commands, so runs of one seed make a pair only if one command trained both."""
    ours, theirs = one.blocks, other.blocks
    common = ours.keys() & theirs.keys()
    return not common or any(ours[seed]["batch"] != theirs[seed]["batch"] for seed in common)


def _as_looked_at(one: Arm, other: Arm) -> tuple[Arm, Arm, float]:
    """With the tail of their interval. A decided comparison stays as it was while the baseline gets more seeds."""
    if not one.sequential:
        return one, other, stats.TAIL
    common = one.blocks.keys() & other.blocks.keys()
    one, other = (Arm([run for run in arm.runs if run["seed"] in common]) for arm in (one, other))
    return one, other, stats.tail_at_look(len(common))


def _pairs(one: Arm, other: Arm) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
    ours, theirs = one.blocks, other.blocks
    return [(ours[seed], theirs[seed]) for seed in sorted(ours.keys() & theirs.keys())]


def rate_ratio(one: Arm, other: Arm) -> Estimate:
    """Above 1 where `one` takes more steps per second."""
    one, other, tail = _as_looked_at(one, other)
    if crosses_batches(one, other):
        return stats.ratio_of_all_pairs(one.sample("steps_per_second"), other.sample("steps_per_second"), tail)
    ours, theirs = ([run["steps_per_second"] for run in side] for side in zip(*_pairs(one, other), strict=True))
    return stats.ratio_in_blocks(ours, theirs, tail)


def paired(one: Arm, other: Arm) -> bool:
    """Whether they learnt identically on each seed, so that only their pace differs."""
    one, other, tail = _as_looked_at(one, other)
    pairs = _pairs(one, other)
    if crosses_batches(one, other) or not all(ours["curve"] and ours["curve"] == its["curve"] for ours, its in pairs):
        return False
    # Unpaired runs give an interval from fewer seeds than pairs do.
    return bool(stats.median_rank(len(pairs), tail) or not stats.ratio_rank(len(one.runs), len(other.runs), tail))


def _to_common_step(*pair: dict[Any, Any]) -> list[float]:
    """Each run lists the last steps of those that end no later than it does."""
    times = [json.loads(run["curve_seconds"]) for run in pair]
    step = max(times[0].keys() & times[1].keys(), key=int)
    return [seconds[step] for seconds in times]


def goal_ratio(one: Arm, other: Arm, unit: str = "seconds") -> Estimate:
    """Above 1 where `one` needs less to reach the goal."""
    alike, (one, other, tail) = paired(one, other), _as_looked_at(one, other)
    if not alike:
        return stats.ratio_of_all_pairs(other.to_goal(unit), one.to_goal(unit), tail)
    spent = np.array([_to_common_step(*pair) if unit == "seconds" else [1, 1] for pair in _pairs(one, other)])
    return stats.ratio_in_blocks(spent[:, 1], spent[:, 0], tail)


def reward_ratio(one: Arm, other: Arm) -> Estimate:
    """Above 1 where `one` needs less time for the common reward."""
    one, other, tail = _as_looked_at(one, other)
    return stats.ratio_of_all_pairs(other.to_common_reward(), one.to_common_reward(), tail)
