"""The table that ranks a study's configurations, as cells of text."""

import math

from mlagents_bench.analysis.acceleration import Pair
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report import verdicts
from mlagents_bench.wording import count, duration, estimate, interval, number

Table = list[list[str]]  # a header, then rows
MEDIANS = ("median_seconds", "median_steps", "steps_per_second", "seconds_to_common_reward")
CODE_WORDS = {
    "faster": "faster",
    "slower": "slower",
    "no-clear-difference": "no clear difference",
    "too-few-seeds": "no clear difference: too few seeds for an interval",
    "mostly-missed": "no clear difference: too few seeds reached the goal",
    "no-times": "there is no time to compare",
    "no-baseline": "the baseline has no finished run",
    "not-trained": "not trained on this host yet",
    "reward-not-comparable": "cannot be compared by that reward",
    "reward-missed": "did not get there",
    "baseline-not-comparable": "got there; the baseline cannot be compared",
    "baseline-missed": "got there, and the baseline did not",
}
# The words of summary.csv stay as they are for the programs that read it. A reader gets the report's own term.
READER_WORDS = CODE_WORDS | {"too-few-seeds": "unconfirmed: too few runs for an interval"}


def reason(summary: Summary, name: str, words: dict[str, str] = CODE_WORDS) -> str:
    """Returns what explains or qualifies a configuration's verdict. It is the column `reason` of summary.csv."""
    row = summary.rows[name]
    match code := row.get("reason_code"):
        case "cannot-run":
            parts = [summary.configurations[name].not_run]
        case "no-outcome":
            runs = summary.runs[summary.runs["outcome"].isna() & summary.runs["configuration"].isin([name])]
            parts = runs["reason"].dropna().tolist()[-1:]
        case "not-ranked":
            parts = [f"not ranked: {summary.not_ranked[name]}"]
        case _:
            parts = [words[code]] if code else []
    if row.get("crosses_batches"):
        parts.append("compared across batches")
    if row["failed"]:
        parts.append(f"{count(row['failed'], 'run')} failed")
    if row["not_ranked"] and name not in summary.not_ranked:
        parts.append(f"{count(row['not_ranked'], 'run')} not ranked")
    return "; ".join(filter(None, parts))


def _verdict_cell(summary: Summary, name: str) -> str:
    row = summary.rows[name]
    if summary.metric == "common-reward" and name in summary.ranked and row["verdict"] != "baseline":
        return READER_WORDS[summary.reward_verdict(name)]
    text = reason(summary, name, READER_WORDS)
    if not text:
        text = row["verdict"]
    elif row["verdict"] != "unclear":
        text = f"{row['verdict']}: {text}"
    return f"{text}; {verdicts.SAME}" if row.get("same") else text


def cell(summary: Summary, name: str, column: str, unit: str = "") -> str:
    """Returns one of a configuration's estimates with its interval, such as `10.7 (9.80 to 12.1)`.

    A median of too few runs for an interval has their range instead. A ratio that misses leave with neither a value
    nor a bound is given within the budget.
    """
    found = summary.estimate(name, column)
    if column in MEDIANS and not math.isnan(found.value) and (ends := summary.range_of_runs(name, column)):
        return f"{number(found.value)} (range {interval(*ends)})"
    capped = summary.rows.get(name, {}).get(f"{column}_capped")
    if capped and not (0 < found.value < math.inf or found.low > 0 or found.high < math.inf):
        return f"{number(capped, unit)} within the budget"
    return estimate(*found, unit)


def _speedup_cell(summary: Summary, name: str, column: str) -> str:
    speedup = summary.estimate(name, column)
    if column == "common_reward_speedup" and speedup.value in (0, math.inf) and math.isnan(speedup.low):
        return "–"  # one of the two did not get there, and the verdict says which
    return number(speedup.value, "×") if name == summary.manifest.baseline else cell(summary, name, column, "×")


def _cells(summary: Summary, name: str) -> dict[str, str]:
    """Returns a configuration's row under the columns' headings, which depend on what the study is judged by."""
    row = summary.rows[name]
    cells = {"Configuration": name}
    speedup = _speedup_cell(summary, name, "speedup")
    if summary.metric == "goal":
        cells["Reached"] = f"{row['reached']} of {row['runs']}" if row["runs"] else "–"
        cells["Seconds to goal (95%)"] = cell(summary, name, "median_seconds")
        cells["Speed-up (95%)"] = speedup
    elif summary.metric == "rate":
        hours = row.get("hours_to_max_steps", math.nan)
        cells["Steps/s (95%)"] = cell(summary, name, "steps_per_second")
        cells["To max_steps"] = "–" if math.isnan(hours) else duration(3600 * hours)
        cells["Speed-up (95%)"] = speedup
    else:
        reward = verdicts.target(summary, "common-reward")
        cells[f"Seconds to {reward} (95%)"] = cell(summary, name, "seconds_to_common_reward")
        cells["Speed-up to it (95%)"] = _speedup_cell(summary, name, "common_reward_speedup")
        cells["Steps/s (95%)"] = cell(summary, name, "steps_per_second")
        cells["Gain in rate (95%)"] = speedup
    return cells | {"Verdict": _verdict_cell(summary, name)}


def ranking_table(summary: Summary) -> Table:
    """Returns a row for each configuration, the fastest first."""
    rows = [_cells(summary, name) for name in summary.listed]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def trainers_table(pairs: list[Pair]) -> Table:
    """Returns a row for each workload of a study that compares the stock trainer with mlagents-fast."""
    table = [
        ["Workload", "Stock steps/s", "mlagents-fast", "Gain (95%)", "Ceiling", "Share of it", "MB, stock and fast"]
    ]
    for pair in pairs:
        rates = [number(pair.stock_rate), number(pair.fast_rate), estimate(*pair.gain, "×")]
        ceiling = [number(pair.ceiling), number(100 * pair.share, "%")]
        table.append([pair.stock, *rates, *ceiling, " and ".join(map(number, pair.memory))])
    return table
