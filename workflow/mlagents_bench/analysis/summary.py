"""Summarises a study by configuration: medians, speed-ups over the baseline, and the ranking."""

import json
import math
import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.arms import Arm, Measure
from mlagents_bench.analysis.stats import Estimate
from mlagents_bench.contract import behaviors

# What configurations are ranked by: time to the study's goal, steps per second, or time to the common reward.
Metric = Literal["goal", "rate", "common-reward"]
MEDIAN_COLUMN = {"goal": "median_seconds", "rate": "steps_per_second", "common-reward": "seconds_to_common_reward"}
RATIO = {"goal": arms.goal_ratio, "rate": arms.rate_ratio, "common-reward": arms.reward_ratio}
CAPPED_COLUMNS: dict[str, Measure] = {"speedup": "seconds", "steps_ratio": "steps"}
# Below this share of the way from the first rewards to the best one, the common reward is too low to rank by.
MIN_COMMON_PROGRESS = 0.5


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


class Summary:
    """A study's runs grouped by configuration, with their estimates. `StudyAnalysis` makes it.

    Attributes:
        configurations: The manifest's configurations, by name.
        runs: One row for each run, whatever its outcome.
        counted: The finished runs that the estimates are made from.
        failed: The runs that crashed.
        from_other_hosts: Finished runs that do not count, because the newest batch ran on another host.
        not_ranked: The configurations that have estimates and no rank, each with its runs' `not_ranked` cell.
        arms: The counted runs of each configuration.
        rows: The estimates and codes of each configuration, under the column names of summary.csv.
    """

    def __init__(self, manifest: store.Manifest, rows: pd.DataFrame) -> None:
        self.manifest = manifest
        self.configurations = {one.name: one for one in manifest.configurations}
        self.runs = arms.one_row_per_run(rows, (manifest.goal or {}).get("behavior"))
        self.failed = self.runs[self.runs["outcome"].isin(["failed"])]

        finished = self.runs[self.runs["outcome"].isin(["reached", "budget"])]
        hosts = finished.sort_values("batch")["host"].dropna()
        on_host = finished["host"].eq(hosts.iloc[-1]).fillna(False) if len(hosts) else finished["host"].isna()
        self.from_other_hosts = finished[~on_host]
        finished = finished[on_host]

        # A run that is not comparable with the others counts only if its configuration has no comparable run.
        self._flagged = finished[finished["not_ranked"].notna()]
        has_others = self._flagged["configuration"].isin(finished.drop(self._flagged.index)["configuration"])
        self.counted = finished.drop(self._flagged[has_others].index)
        alone = self._flagged[~has_others]
        self.not_ranked: dict[str, str] = dict(zip(alone["configuration"], alone["not_ranked"], strict=True))

        grouped = defaultdict(list)
        for run in self.counted.to_dict("records"):
            grouped[run["configuration"]].append(run)
        is_sequential = manifest.max_seeds is not None
        self.arms = {name: Arm(grouped[name], is_sequential) for name in self.configurations}

        by_behavior = rows[rows["run"].isin(self.counted["run"])]
        self.common_rewards = sorted(by_behavior["common_reward"].dropna().unique())  # one for each behavior
        self._hours = {} if manifest.goal else self._hours_to_max_steps(by_behavior)
        self.rows = self._rows()

    @property
    def host(self) -> dict[str, Any] | None:
        """The machine that the counted runs were trained on, as they recorded it."""
        recorded = self.counted["provenance"].dropna()
        return json.loads(recorded.iloc[0]).get("host") if len(recorded) else None

    @property
    def uses_builtin_player(self) -> bool:
        """Whether any counted run used the built-in player, which is not Unity."""
        return bool((self.counted["engine"] == "builtin").any())

    @property
    def uncounted_runs(self) -> int:
        """How many of the study's runs neither count nor have failed: those unfinished, or from another host."""
        return len(self.manifest.runs) - len(self.counted) - len(self.failed)

    @property
    def labels(self) -> list[str]:
        """What `run --label` recorded with the runs. The empty string stands for any that have no label."""
        labels = self.runs["label"]
        return sorted(labels.fillna("").unique()) if labels.notna().any() else []

    @property
    def compared(self) -> list[str]:
        """The ranked configurations that have a speed-up over the baseline."""
        return [name for name in self.ranked if "same" in self.rows[name]]

    def estimate(self, name: str, column: str) -> Estimate:
        """Returns one column of a configuration's row, with its interval. Whatever is unknown is NaN."""
        row = self.rows.get(name, {})
        return Estimate(*(row.get(f"{column}{end}", math.nan) for end in ("", "_low", "_high")))

    def range_of_runs(self, name: str, column: str) -> tuple[float, float] | None:
        """Returns the least and the greatest run behind a median that has too few runs for an interval."""
        arm = self.arms[name]
        is_to_goal = column.startswith("median_")
        values = arm.to_goal(column.removeprefix("median_")).to_goal if is_to_goal else arm.known(column)
        if stats.median_rank(len(values)) or len(set(values)) < 2:
            return None
        return float(values.min()), float(values.max())

    def speedup(self, name: str, over: str, metric: Metric | None = None) -> Estimate:
        """Returns how many times as fast `name` is as `over`. The default metric is the goal, or else the rate."""
        return RATIO[metric or self.asked_metric](self.arms[name], self.arms[over])

    def verdict(self, name: str, over: str) -> str:
        """Returns `faster`, `slower` or `unclear` for `name` against `over`."""
        return "unclear" if self._both_mostly_missed(name, over) else self.speedup(name, over).verdict

    def _both_mostly_missed(self, *names: str) -> bool:
        """Paired runs have a ratio even where both miss, but that ratio says nothing of the goal."""
        pair = [self.arms[name] for name in names]
        return bool(self.manifest.goal) and arms.paired(*pair) and all(2 * a.misses >= len(a.runs) for a in pair)

    def is_decided(self, name: str) -> bool:
        """Returns whether a configuration's comparison with the baseline needs no more seeds."""
        speedup = self.speedup(name, self.manifest.baseline)
        is_clear = speedup.same or (speedup.verdict != "unclear" and not speedup.is_open)
        return is_clear and not self._both_mostly_missed(name, self.manifest.baseline)

    @property
    def asked_metric(self) -> Metric:
        """The metric that the study asks for: its goal, or with no goal the rate."""
        return "goal" if self.manifest.goal else "rate"

    @cached_property
    def metric(self) -> Metric:
        """The metric that the study is judged by.

        With no goal, an import is judged by the common reward wherever there is one. A study file with no goal asks
        for rates, so there the common reward takes over only if it clearly disagrees with them.
        """
        if not self.ranked_by_reward:
            return self.asked_metric
        disagrees = self.speedup(self.ranked_by_reward[0], self.ranked[0], "common-reward").verdict == "faster"
        return "common-reward" if self.manifest.imported or disagrees else "rate"

    @cached_property
    def ranked(self) -> list[str]:
        """The configurations that have a median of the metric asked for, the fastest first."""
        column = MEDIAN_COLUMN[self.asked_metric]
        rows = [row for name, row in self.rows.items() if name not in self.not_ranked]
        rows = [row for row in rows if not math.isnan(row.get(column, math.nan))]
        if self.manifest.goal:
            rows.sort(key=lambda row: (row[column], -row["reached"] / row["runs"]))
        else:
            rows.sort(key=lambda row: -row[column])
        return [row["configuration"] for row in rows]

    @cached_property
    def ranked_by_reward(self) -> list[str]:
        """The configurations by time to the common reward, with misses last. Empty if that reward says too little."""
        times = {name: self.estimate(name, "seconds_to_common_reward").value for name in self.ranked}
        order = sorted((name for name in times if not math.isnan(times[name])), key=lambda name: times[name])
        if not order or math.isinf(times[order[0]]):
            return []
        return order if self.counted["common_reward_progress"].min() >= MIN_COMMON_PROGRESS else []

    @property
    def order(self) -> list[str]:
        """The ranking by the metric that the study is judged by."""
        return self.ranked_by_reward if self.metric == "common-reward" else self.ranked

    @property
    def listed(self) -> list[str]:
        """All configurations: those of `order`, then any others that are ranked, and then the rest."""
        return list(dict.fromkeys([*self.order, *self.ranked, *self.rows]))

    @cached_property
    def leaders(self) -> list[str]:
        """The first of `ranked`, and each configuration that it does not clearly beat."""
        return stats.not_clearly_behind(self.ranked, self.speedup)

    @cached_property
    def recommended(self) -> str | None:
        """The configuration to use, if any. Imported runs that have rewards are never chosen by their rate alone."""
        if not self.ranked or math.isinf(self.rows[self.ranked[0]].get("median_seconds", 0)):
            return None
        is_chosen_by_rate = self.metric == "rate" and len(self.ranked) > 1
        if self.manifest.imported and is_chosen_by_rate and self.counted["best_reward"].notna().any():
            return None
        return self.order[0]

    def with_models(self, name: str | None, results: Path) -> list[dict[Any, Any]]:
        """Returns a configuration's runs whose model file exists, sorted by their evaluation and final reward."""
        runs = self.counted[self.counted["configuration"].isin([name])].dropna(subset="model")
        runs = runs.sort_values(["eval_win_rate", "eval_return", "final_reward"], ascending=False, kind="stable")
        return [run for run in runs.to_dict("records") if os.path.exists(results / run["model"])]  # noqa: PTH110 (never raises)

    def _rows(self) -> dict[str, dict[str, Any]]:
        failed = self.failed["configuration"].value_counts().to_dict()
        flagged = self._flagged["configuration"].value_counts().to_dict()
        # An imported run whose files say nothing of the goal is neither a miss nor a failure.
        without_outcome = set(self.runs.loc[self.runs["outcome"].isna(), "configuration"])
        rows = {}
        for name, configuration in self.configurations.items():
            runs = self.arms[name].runs
            row: dict[str, Any] = {"study": self.manifest.name, "configuration": name, "engine": configuration.engine}
            row["step_cost_ms"] = configuration.step_cost_ms if configuration.engine else math.nan
            row |= {"runs": len(runs), "failed": failed.get(name, 0), "not_ranked": flagged.get(name, 0)}
            if self.manifest.goal:
                row["reached"] = len(runs) - self.arms[name].misses
            if not runs and name in without_outcome:
                row |= {"verdict": "unclear", "reason_code": "no-outcome"}
            elif not runs and not row["failed"]:
                row |= {"verdict": "not run", "reason_code": "cannot-run" if configuration.not_run else "not-trained"}
            else:
                row |= self._medians(name) | self._against_baseline(name)
            rows[name] = row
        return rows

    def _medians(self, name: str) -> dict[str, float]:
        arm = self.arms[name]
        row: dict[str, float] = {}
        for column in ("steps_per_second", "eval_return", "eval_win_rate", "seconds_to_common_reward"):
            row |= _columns(column, stats.median(arm.known(column)))
        for column in ("final_reward", "cpu_seconds", "peak_memory_mb", "eval_episode_length"):
            row[column] = stats.median(arm.known(column)).value
        if self.manifest.goal:
            for unit in ("seconds", "steps"):
                row |= _columns(f"median_{unit}", stats.median(arm.to_goal(unit).to_goal))
            return row
        row["hours_to_max_steps"] = self._hours.get(name, math.nan)
        if len(self.common_rewards) == 1 and len(arm.known("common_reward")):
            row["common_reward"] = self.common_rewards[0]
        return row

    def _hours_to_max_steps(self, by_behavior: pd.DataFrame) -> dict[str, float]:
        """Projects each configuration's whole run. Training goes on until the last behavior has its max_steps."""
        rates = by_behavior.groupby(["configuration", "behavior"], as_index=False)[["steps_per_second"]].median()
        hours: dict[str, float] = {}
        for name, behavior, rate in rates[rates["steps_per_second"] > 0].itertuples(index=False):
            for settings in behaviors(self.configurations[name].trainer, behavior):
                if isinstance(settings.get("max_steps"), int | float):
                    hours[name] = max(hours.get(name, 0), settings["max_steps"] / rate / 3600)
        return hours

    def _against_baseline(self, name: str) -> dict[str, Any]:
        baseline_name = self.manifest.baseline
        arm = self.arms[name]
        baseline = self.arms[baseline_name]
        if name in self.not_ranked:
            return {"verdict": "baseline" if name == baseline_name else "unclear", "reason_code": "not-ranked"}
        row: dict[str, Any] = {}
        if name == baseline_name:
            if arm.runs:
                row |= _columns("speedup", Estimate(1, 1, 1))
            if len(arm.known("seconds_to_common_reward")):
                row |= _columns("common_reward_speedup", Estimate(1, 1, 1))
            return row | {"verdict": "baseline"}
        if not arm.runs:
            return {"verdict": "unclear"}
        if not baseline.runs or baseline_name in self.not_ranked:
            return {"verdict": "unclear", "reason_code": "no-baseline"}

        speedup = self.speedup(name, baseline_name)
        crosses_batches = arms.crosses_batches(arm, baseline)
        row |= _columns("speedup", speedup) | _columns("rate_ratio", arms.rate_ratio(arm, baseline))
        row |= {"verdict": self.verdict(name, baseline_name), "same": speedup.same}
        row["crosses_batches"] = bool(arm.by_seed) and crosses_batches
        if self.manifest.goal:
            row["paired"] = arms.paired(arm, baseline)
            row |= _columns("steps_ratio", arms.goal_ratio(arm, baseline, "steps"))
            for column, unit in CAPPED_COLUMNS.items():
                if ratio := arms.study_ratio(arm, baseline, unit):
                    row[f"{column}_capped"] = math.exp(ratio.capped)
        else:
            row["paired"] = not crosses_batches
            row |= _columns("common_reward_speedup", arms.reward_ratio(arm, baseline))
        if self.manifest.imported and math.isnan(speedup.value) and math.isnan(speedup.low):
            row["reason_code"] = "no-times"
        elif self._both_mostly_missed(name, baseline_name):
            row["reason_code"] = "mostly-missed"
        elif speedup.verdict == "unclear":
            row["reason_code"] = speedup.code
        return row

    def reward_verdict(self, name: str) -> str:
        """Returns a code for how a ranked configuration compares with the baseline in time to the common reward."""
        baseline = self.manifest.baseline
        if name not in self.ranked_by_reward:
            return "reward-not-comparable"
        if math.isinf(self.rows[name]["seconds_to_common_reward"]):
            return "reward-missed"
        if baseline not in self.ranked_by_reward:
            return "baseline-not-comparable"
        speedup = self.speedup(name, baseline, "common-reward")
        if math.isinf(self.rows[baseline]["seconds_to_common_reward"]) and speedup.verdict == "unclear":
            return "baseline-missed"
        return speedup.code
