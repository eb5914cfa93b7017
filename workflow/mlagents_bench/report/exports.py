"""The files for programs: runs.csv, summary.csv, findings.csv, analysis.json and overall.csv.

Programs rely on their columns and keys, so add to them and rename none.
"""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench.analysis.diagnosis.findings import RunDiagnosis
from mlagents_bench.analysis.overall import Mean, Overall
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema
from mlagents_bench.collect.schema import FLAG, REAL, TEXT, WHOLE
from mlagents_bench.report import ranking
from mlagents_bench.store.layout import BY_TAG_CSV, OVERALL_CSV

WITH_INTERVALS = ("median_seconds", "median_steps", "steps_per_second", "rate_ratio", "steps_ratio")
SUMMARY_COLUMNS = [
    *("study", "configuration", "runs", "reached", "median_seconds", "median_steps", "steps_per_second"),
    *("speedup", "speedup_low", "speedup_high", "verdict", "reason", "failed", "rate_ratio", "steps_ratio"),
    *(f"{name}_{end}" for name in WITH_INTERVALS for end in ("low", "high")),
    *("crosses_batches", "hours_to_max_steps", "final_reward", "cpu_seconds", "peak_memory_mb", "engine"),
    *("eval_return", "eval_return_low", "eval_return_high", "eval_episode_length", "not_ranked", "common_reward"),
    *("seconds_to_common_reward", "seconds_to_common_reward_low", "seconds_to_common_reward_high"),
    *("common_reward_speedup", "common_reward_speedup_low", "common_reward_speedup_high"),
    *("paired", "same", "reason_code"),
    *("eval_win_rate", "eval_win_rate_low", "eval_win_rate_high", "step_cost_ms"),
    *("speedup_capped", "steps_ratio_capped"),
]
FINDINGS_COLUMNS = {
    **{"configuration": TEXT, "run": TEXT, "code": TEXT, "rank": WHOLE, "gain_at_most": REAL, "gain_expected": REAL},
    **{"setting": TEXT, "now": REAL, "advised": REAL},
    **{"behavior": TEXT, "tag": TEXT, "start": REAL, "peak": REAL, "level": REAL, "goal": REAL},
    **{"step": WHOLE, "seconds": REAL, "steps": WHOLE},
    **dict.fromkeys(("game_share", "choosing_share", "update_share", "experience_share", "thread_share"), REAL),
    **dict.fromkeys(("exchange_share", "exchange_ms", "steps_per_exchange", "steps_per_second"), REAL),
    **{"first_steps_per_second": REAL, "last_steps_per_second": REAL, "cause": TEXT},
}
RUN_COUNTS = (
    *("runs", "missed_runs", "missed_studies", "baseline_runs", "baseline_missed_runs", "baseline_missed_studies"),
    "failed_runs",
)


def runs_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns runs.csv from `StudyAnalysis.runs`, which joins the collected columns with the analysis's own."""
    columns = dict.fromkeys([*schema.ALL_COLUMNS, *runs.columns])
    return runs[list(columns)].drop(columns="provenance")


def summary_table(summary: Summary) -> pd.DataFrame:
    """Returns summary.csv: a row for each configuration."""
    rows = [row | {"reason": ranking.reason(summary, name) or None} for name, row in summary.rows.items()]
    table = pd.DataFrame(rows, columns=SUMMARY_COLUMNS)
    return table.astype({"reached": WHOLE, "crosses_batches": FLAG, "paired": FLAG, "same": FLAG})


def findings_table(diagnoses: list[RunDiagnosis]) -> pd.DataFrame:
    """Returns findings.csv: a row for each finding and each piece of advice of each run."""
    rows = []
    for one in diagnoses:
        label = {"configuration": one.configuration, "run": one.run}
        for finding in (*one.learning, *one.timing):
            rows.append(label | vars(finding) | {"code": finding.code})
        for rank, advice in enumerate(one.advice, 1):
            rows.append(label | vars(advice) | {"code": str(advice.code), "rank": rank})
    return pd.DataFrame(rows, columns=list(FINDINGS_COLUMNS)).astype(FINDINGS_COLUMNS)


def overall_tables(overall: Overall) -> dict[str, pd.DataFrame]:
    """Returns overall.csv, and overall-by-tag.csv if any study has a tag, by their names."""
    tables = {OVERALL_CSV: _overall_rows(overall, None)}
    if overall.tags:
        tables[BY_TAG_CSV] = [{"tag": tag} | row for tag in overall.tags for row in _overall_rows(overall, tag)]
    return {name: pd.DataFrame(rows, dtype=object) for name, rows in tables.items() if rows}


def _overall_rows(overall: Overall, tag: str | None) -> list[dict[str, Any]]:
    timed = overall.means(overall.measures[0], tag)
    in_steps = overall.means("steps", tag) if overall.has_goal else {}
    rows = []
    for name in timed | in_steps:
        mean = timed.get(name)
        row: dict[str, Any] = {"configuration": name} | _mean_columns(mean, "speedup", "")
        row |= _mean_columns(in_steps.get(name), "steps_ratio", "steps_")
        row |= {"baseline": overall.baseline, "metric": "goal" if overall.has_goal else "rate"}
        used = [study.configurations[name] for study in overall.timed if mean and study.manifest.name in mean.ratios]
        row["crosses_batches"] = mean and mean.crosses_batches
        row["step_cost_ms"] = " ".join(f"{cost:g}" for cost in sorted({one.step_cost_ms for one in used if one.engine}))
        engines = {study.rows[name]["engine"] for study in overall.studies_of("steps", tag) if name in study.rows}
        row["engine"] = " ".join(sorted(filter(None, engines)))
        rows.append(row)
    return rows


def _mean_columns(mean: Mean | None, ratio: str, prefix: str) -> dict[str, Any]:
    """Returns the columns of one measure. `ratio` names its speed-up, and `prefix` starts the names of its counts."""
    columns = [ratio, *(f"{ratio}_{end}" for end in ("low", "high", "bound", "capped_low", "capped_high"))]
    columns += [prefix + name for name in RUN_COUNTS]
    if not mean:
        return {f"{prefix}studies": 0} | dict.fromkeys(columns)
    capped, bound, low, high = mean.speedup
    values = [capped.value, low, high, bound, capped.low, capped.high, *(getattr(mean, name) for name in RUN_COUNTS)]
    return {f"{prefix}studies": len(mean.ratios)} | dict(zip(columns, values, strict=True))


def as_json(value: Any) -> Any:
    """Converts any value of the analysis to strict JSON. NaN becomes null, and infinity the string `inf`."""
    if is_dataclass(value):
        return {field.name: as_json(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return as_json(value._asdict())
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value.item() if isinstance(value, np.generic) else value
