"""A configuration's finished runs, and how two configurations are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.stats import Estimate, Sample
from mlagents_bench.collect.schema import LEFT_BEHIND


def per_run(rows: pd.DataFrame, behavior: str | None) -> pd.DataFrame:
    """One row for each run. Where the goal names no behavior, their steps add up, and the slowest one decides."""
    if behavior:
        rows = rows[rows["behavior"].eq(behavior).fillna(False) | rows["outcome"].isin(["failed"])]
    warnings = rows["warnings"].dropna().groupby(rows["run"]).agg("\n".join)
    rows = rows[~rows["not_ranked"].isin([LEFT_BEHIND])]
    worst_first = rows["outcome"].map({"failed": 0, "budget": 1, "reached": 2}).astype(float)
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

    @property
    def blocks(self) -> dict[int, dict[Any, Any]]:
        return {run["seed"]: run for run in self.runs if run["batch"]}


def crosses_batches(one: Arm, other: Arm) -> bool:
    """A machine drifts between commands, so runs of one seed make a pair only if one command trained both."""
    ours, theirs = one.blocks, other.blocks
    common = ours.keys() & theirs.keys()
    return not common or any(ours[seed]["batch"] != theirs[seed]["batch"] for seed in common)


def rate_ratio(one: Arm, other: Arm) -> Estimate:
    """Above 1 where `one` takes more steps per second."""
    if crosses_batches(one, other):
        return stats.ratio_of_all_pairs(one.sample("steps_per_second"), other.sample("steps_per_second"))
    ours, theirs = one.blocks, other.blocks
    common = sorted(ours.keys() & theirs.keys())
    return stats.ratio_in_blocks(*([blocks[seed]["steps_per_second"] for seed in common] for blocks in (ours, theirs)))


def goal_ratio(one: Arm, other: Arm, unit: str = "seconds") -> Estimate:
    """Above 1 where `one` needs less to reach the goal."""
    return stats.ratio_of_all_pairs(other.to_goal(unit), one.to_goal(unit))


def reward_ratio(one: Arm, other: Arm) -> Estimate:
    """Above 1 where `one` needs less time for the best reward that all runs reached."""
    return stats.ratio_of_all_pairs(other.sample("seconds_to_common_reward"), one.sample("seconds_to_common_reward"))
