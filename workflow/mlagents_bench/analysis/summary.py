"""summary.csv: a row for each configuration."""

import math
import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.stats import Estimate
from mlagents_bench.contract import behaviors
from mlagents_bench.wording import count

INTERVALS = ("median_seconds", "median_steps", "steps_per_second", "rate_ratio", "steps_ratio")
MEDIANS = ("final_reward", "cpu_seconds", "peak_memory_mb")
COLUMNS = [
    *("study", "configuration", "runs", "reached", "median_seconds", "median_steps", "steps_per_second"),
    *("speedup", "speedup_low", "speedup_high", "verdict", "reason", "failed", "rate_ratio", "steps_ratio"),
    *(f"{name}_{end}" for name in INTERVALS for end in ("low", "high")),
    *("crosses_batches", "hours_to_max_steps", *MEDIANS, "engine"),
    *("eval_return", "eval_return_low", "eval_return_high", "eval_episode_length"),
    *("not_ranked", "common_reward"),
    *(
        f"{name}{end}"
        for name in ("seconds_to_common_reward", "common_reward_speedup")
        for end in ("", "_low", "_high")
    ),
    *("paired", "same"),
]
# Below this share of the way from the first rewards to the best one, the common reward is too low to choose by.
TELLING_PROGRESS = 0.5
TOO_FEW_SEEDS = "no clear difference: too few seeds for an interval"  # summary.csv keeps these words


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


class Summary:
    def __init__(self, manifest: store.Manifest, rows: pd.DataFrame) -> None:
        self.manifest = manifest
        self.runs = arms.per_run(rows, (manifest.goal or {}).get("behavior"))
        finished = self.runs[self.runs["outcome"].isin(["reached", "budget"])]
        # Runs from unlike hosts are never pooled: those of the newest batch's host count.
        hosts = finished.sort_values("batch")["host"].dropna()
        like = finished["host"].eq(hosts.iloc[-1]).fillna(False) if len(hosts) else finished["host"].isna()
        counted, self.set_aside = finished[like], finished[~like]
        # Runs that are unlike the others give their configuration's figures only if it has no others, and no rank.
        flagged = counted[counted["not_ranked"].notna()]
        self._flagged = flagged["configuration"].value_counts().to_dict()
        alone = ~flagged["configuration"].isin(counted.drop(flagged.index)["configuration"])
        self.counted = counted.drop(flagged[~alone].index)
        self.not_ranked: dict[str, str] = dict(flagged.loc[alone, ["configuration", "not_ranked"]].to_numpy())
        self.failed = self.runs[self.runs["outcome"].isin(["failed"])]
        # An imported run whose files say nothing of the goal is neither a miss nor a failure.
        self.silent = dict(self.runs.loc[self.runs["outcome"].isna(), ["configuration", "reason"]].to_numpy())
        grouped = defaultdict(list)
        for run in self.counted.to_dict("records"):
            grouped[run["configuration"]].append(run)
        self.arms = {c.name: Arm(grouped[c.name], manifest.max_seeds is not None) for c in manifest.configurations}
        self._failures = self.failed["configuration"].value_counts().to_dict()
        self._rates: dict[str, dict[str, float]] = defaultdict(dict)
        counted_rows = rows[rows["run"].isin(self.counted["run"])]
        medians = counted_rows.groupby(["configuration", "behavior"], as_index=False)[["steps_per_second"]].median()
        for name, behavior, rate in medians.itertuples(index=False):
            self._rates[name][behavior] = rate
        self.common_rewards = sorted(counted_rows["common_reward"].dropna().unique())  # one for each behavior
        self._common_reward = self.common_rewards[0] if len(self.common_rewards) == 1 else math.nan
        self.rows = {configuration.name: self._row(configuration) for configuration in manifest.configurations}

    @cached_property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.rows.values(), columns=COLUMNS)
        return table.astype({"reached": "Int64", **dict.fromkeys(("crosses_batches", "paired", "same"), "boolean")})

    def speedup(self, name: str, over: str) -> Estimate:
        return (arms.goal_ratio if self.manifest.goal else arms.rate_ratio)(self.arms[name], self.arms[over])

    def verdict(self, name: str, over: str) -> str:
        """Paired runs have a ratio even where both miss, but that says nothing of the goal."""
        return "unclear" if self._mostly_missed(name, over) else self.speedup(name, over).verdict

    def _mostly_missed(self, *names: str) -> bool:
        pair = [self.arms[name] for name in names]
        return bool(self.manifest.goal) and arms.paired(*pair) and all(2 * a.misses >= len(a.runs) for a in pair)

    def is_decided(self, name: str) -> bool:
        """Whether its comparison with the baseline needs no more seeds."""
        speedup, over = self.speedup(name, self.manifest.baseline), self.manifest.baseline
        closed = speedup.same or (speedup.verdict != "unclear" and not speedup.is_open)
        return closed and not self._mostly_missed(name, over)

    @cached_property
    def ranked(self) -> list[str]:
        """The configurations that have a figure, the fastest first."""
        figure = "median_seconds" if self.manifest.goal else "steps_per_second"
        rows = [row for name, row in self.rows.items() if name not in self.not_ranked]
        rows = [row for row in rows if not math.isnan(row.get(figure, math.nan))]
        if self.manifest.goal:
            rows.sort(key=lambda row: (row[figure], -row["reached"] / row["runs"]))
        else:
            rows.sort(key=lambda row: -row[figure])
        return [row["configuration"] for row in rows]

    @cached_property
    def leaders(self) -> list[str]:
        return stats.not_clearly_behind(self.ranked, self.speedup)

    def reward_speedup(self, name: str, over: str) -> Estimate:
        return arms.reward_ratio(self.arms[name], self.arms[over])

    @cached_property
    def by_reward(self) -> list[str]:
        """With no goal: those that are compared by the common reward, the fastest first, and misses last."""
        times = {name: self.rows[name].get("seconds_to_common_reward", math.nan) for name in self.ranked}
        order = sorted((name for name in times if not math.isnan(times[name])), key=lambda name: times[name])
        tells = (
            order
            and math.isfinite(times[order[0]])
            and self.counted["common_reward_progress"].min() >= TELLING_PROGRESS
        )
        return order if tells else []

    @cached_property
    def reward_leads(self) -> bool:
        """A study file with no goal asks for rates, so there the reward leads only where it clearly disagrees."""
        if self.manifest.imported:
            return bool(self.by_reward)
        return bool(self.by_reward) and self.reward_speedup(self.by_reward[0], self.ranked[0]).verdict == "faster"

    @property
    def order(self) -> list[str]:
        """The fastest first, by what the study is judged on."""
        return self.by_reward if self.reward_leads else self.ranked

    def gain(self, name: str, over: str) -> Estimate:
        return (self.reward_speedup if self.reward_leads else self.speedup)(name, over)

    @cached_property
    def recommended(self) -> str | None:
        if not self.ranked or math.isinf(self.rows[self.ranked[0]].get("median_seconds", 0)):
            return None
        if self.reward_leads:
            return self.by_reward[0]
        on_rate = self.manifest.imported and not self.manifest.goal and len(self.ranked) > 1
        return None if on_rate and self.counted["best_reward"].notna().any() else self.ranked[0]

    def with_models(self, name: str | None, results: Path) -> list[dict[Any, Any]]:
        """That configuration's runs whose model is there: first the one that played best, or else ended best."""
        runs = self.counted[self.counted["configuration"].isin([name])].dropna(subset="model")
        runs = runs.sort_values(["eval_return", "final_reward"], ascending=False, kind="stable")
        return [run for run in runs.to_dict("records") if os.path.exists(results / run["model"])]  # noqa: PTH110 (never raises)

    def _row(self, configuration: store.Configuration) -> dict[str, Any]:
        arm, failed = self.arms[configuration.name], self._failures.get(configuration.name, 0)
        row: dict[str, Any] = {"study": self.manifest.name, "configuration": configuration.name}
        row |= {"runs": len(arm.runs), "failed": failed, "engine": configuration.engine}
        row["not_ranked"] = flagged = self._flagged.get(configuration.name, 0)
        if self.manifest.goal:
            row["reached"] = sum(run["outcome"] == "reached" for run in arm.runs)
        if not arm.runs and configuration.name in self.silent:
            return row | {"verdict": "unclear", "reason": self.silent[configuration.name]}
        if not arm.runs and not failed:
            return row | {"verdict": "not run", "reason": configuration.not_run or "not trained on this host yet"}

        row |= _columns("steps_per_second", stats.median(arm.known("steps_per_second")))
        row |= {name: stats.median(arm.known(name)).value for name in (*MEDIANS, "eval_episode_length")}
        row |= _columns("eval_return", stats.median(arm.known("eval_return")))
        if self.manifest.goal:
            for unit in ("seconds", "steps"):
                row |= _columns(f"median_{unit}", stats.median(arm.to_goal(unit).to_goal))
        else:
            row["hours_to_max_steps"] = self._hours_to_max_steps(configuration)
            row["common_reward"] = self._common_reward if len(arm.known("common_reward")) else math.nan
            row |= _columns("seconds_to_common_reward", stats.median(arm.known("seconds_to_common_reward")))
        row, reasons = row | self._against_baseline(configuration.name), []
        reasons += [row["reason"]] if row.get("reason") else []
        reasons += ["compared across batches"] if row.get("crosses_batches") else []
        reasons += [f"{count(failed, 'run')} failed"] if failed else []
        reasons += (
            [f"{count(flagged, 'run')} not ranked"] if flagged and configuration.name not in self.not_ranked else []
        )
        return row | {"reason": "; ".join(reasons) or None}

    def _hours_to_max_steps(self, configuration: store.Configuration) -> float:
        """Training goes on until the last behavior has come to its own max_steps."""
        hours = [
            settings["max_steps"] / rate / 3600
            for behavior, rate in self._rates.get(configuration.name, {}).items()
            for settings in behaviors(configuration.trainer, behavior)
            if rate > 0 and isinstance(settings.get("max_steps"), int | float)
        ]
        return float(max(hours, default=math.nan))

    def _against_baseline(self, name: str) -> dict[str, Any]:
        arm, baseline = self.arms[name], self.arms[self.manifest.baseline]
        if name in self.not_ranked:
            verdict = "baseline" if name == self.manifest.baseline else "unclear"
            return {"verdict": verdict, "reason": f"not ranked: {self.not_ranked[name]}"}
        if name == self.manifest.baseline:
            ones = _columns("speedup", Estimate(1, 1, 1)) if arm.runs else {}
            reward = Estimate(1, 1, 1) if len(arm.known("seconds_to_common_reward")) else Estimate()
            return {"verdict": "baseline"} | ones | _columns("common_reward_speedup", reward)
        if not arm.runs or not baseline.runs or self.manifest.baseline in self.not_ranked:
            return {"verdict": "unclear", "reason": "the baseline has no finished run" if arm.runs else None}
        speedup = self.speedup(name, self.manifest.baseline)
        row: dict[str, Any] = {"verdict": self.verdict(name, self.manifest.baseline), **_columns("speedup", speedup)}
        row["same"] = speedup.same
        row["paired"] = arms.paired(arm, baseline) if self.manifest.goal else not arms.crosses_batches(arm, baseline)
        row |= _columns("rate_ratio", arms.rate_ratio(arm, baseline))
        row["crosses_batches"] = bool(arm.blocks) and arms.crosses_batches(arm, baseline)
        if self.manifest.goal:
            row |= _columns("steps_ratio", arms.goal_ratio(arm, baseline, "steps"))
        else:
            row |= _columns("common_reward_speedup", self.reward_speedup(name, self.manifest.baseline))
        if math.isnan(speedup.value) and self.manifest.imported and math.isnan(speedup.low):
            row["reason"] = "there is no time to compare"
        elif self._mostly_missed(name, self.manifest.baseline):
            row["reason"] = "no clear difference: too few seeds reached the goal"
        elif speedup.verdict == "unclear":
            row["reason"] = TOO_FEW_SEEDS if math.isnan(speedup.low) else "no clear difference"
        return row
