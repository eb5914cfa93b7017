"""What can be said of a study, in words. The terminal and the report both show these."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mlagents_bench import store
from mlagents_bench.analysis import arms, quality, scaling
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.wording import ENGINE_NOTE, count, duration, estimate, interval, listing, number

LEAST_CYCLES = 3
MOST_LINES = 20


def findings(summary: Summary) -> dict[str, Any]:
    host = host_of(summary) if summary.manifest.scaling else None
    on_scaling = scaling.findings(summary.arms, host) if host else []  # the whole machine's knee comes first
    return {
        "title": summary.manifest.title,
        "answer": " ".join(filter(None, [*on_scaling[:1], answer(summary), quality.plays_as_well(summary)])),
        "ranking": ranking(summary),
        "notes": [*on_scaling[1:], *notes(summary)],
        "warnings": list(warnings(summary)),
        "failed": len(summary.failed),
        "shortfalls": quality.shortfalls(summary),
    }


def goal_words(goal: dict[str, Any]) -> str:
    return f"{'mean reward' if goal['tag'] == store.REWARD_TAG else goal['tag']} {goal['reward']:g}"


def host_of(summary: Summary) -> dict[str, Any] | None:
    recorded = summary.counted["provenance"].dropna()
    return json.loads(recorded.iloc[0]).get("host") if len(recorded) else None


def answer(summary: Summary) -> str:
    goal, ranked, leaders = summary.manifest.goal, summary.ranked, summary.leaders
    if not ranked:
        return "No run has finished with a figure to rank." if len(summary.runs) else "Nothing has been trained."
    leader, row = leaders[0], summary.rows[leaders[0]]
    if goal and math.isinf(row["median_seconds"]):
        return f"No configuration reached {goal_words(goal)} in more than half of its runs."
    took = (
        f"reached {goal_words(goal)} in a median of {number(row['median_seconds'])} s"
        if goal
        else f"took a median of {number(row['steps_per_second'])} steps per second"
    )
    if len(ranked) == 1:
        return f"{leader} {took}. There is nothing to compare it with."
    if len(leaders) == 1:
        baseline = summary.manifest.baseline
        rival = baseline if baseline in ranked[1:] else ranked[1]
        return f"{leader} is the fastest: it {took}, {_margin(summary, leader, rival)}."
    too_few = any(math.isnan(summary.speedup(leader, other).low) for other in leaders[1:])
    why = ": there are too few seeds for an interval" if too_few else ""
    sentence = f"There is no clear difference between {listing(leaders)}{why}. {leader} leads: it {took}"
    if row["verdict"] == "faster":
        return f"{sentence}, {_margin(summary, leader, summary.manifest.baseline)}."
    return f"{sentence}."


def _margin(summary: Summary, name: str, rival: str) -> str:
    speedup, arm = summary.speedup(name, rival), summary.arms[name]
    across = ", across batches" if arm.blocks and arms.crosses_batches(arm, summary.arms[rival]) else ""
    if math.isinf(speedup.value):
        return f"at least {number(speedup.low)}× as fast as {rival}, which mostly missed the goal (95% bound{across})"
    return f"{number(speedup.value)}× as fast as {rival} (95% interval {interval(speedup.low, speedup.high)}{across})"


def cell(row: dict[str, Any], name: str, unit: str = "") -> str:
    return estimate(row.get(name), row.get(f"{name}_low"), row.get(f"{name}_high"), unit)


def ranking(summary: Summary) -> list[list[str]]:
    """A header and a row for each configuration."""
    if summary.manifest.goal:
        table = [["Configuration", "Reached", "Seconds to goal (95%)", "Speed-up (95%)", "Verdict"]]
    else:
        table = [["Configuration", "Steps/s (95%)", "To max_steps", "Speed-up (95%)", "Verdict"]]
    for name in dict.fromkeys([*summary.ranked, *summary.rows]):
        row = summary.rows[name]
        if summary.manifest.goal:
            figures = [f"{row['reached']} of {row['runs']}" if row["runs"] else "–", cell(row, "median_seconds")]
        else:
            hours = row.get("hours_to_max_steps", math.nan)
            figures = [cell(row, "steps_per_second"), "–" if math.isnan(hours) else duration(3600 * hours)]
        verdict = [] if row["verdict"] == "unclear" and row["reason"] else [row["verdict"]]
        speedup = number(row.get("speedup"), "×") if row["verdict"] == "baseline" else cell(row, "speedup", "×")
        table.append([name, *figures, speedup, ": ".join(filter(None, [*verdict, row["reason"]]))])
    return table


def notes(summary: Summary) -> Iterator[str]:
    manifest, counted = summary.manifest, summary.counted
    if not manifest.goal:
        yield "This study has no goal, so it ranks steps per second. A higher rate need not mean faster learning."
    elif resolution := _resolution(summary):
        yield resolution
    if any(row.get("crosses_batches") for row in summary.rows.values()):
        yield "Some comparisons cross batches, and a machine drifts between commands. --again trains all as one batch."
    if len(summary.set_aside):
        hosts = listing(sorted(summary.set_aside["host"].dropna().unique()))
        yield f"{count(len(summary.set_aside), 'run')} from another host ({hosts}) are not counted. Use --again."
    if missing := len(manifest.runs) - len(summary.runs) if manifest.runs else 0:
        yield f"{count(missing, 'run')} of this study {'is' if missing == 1 else 'are'} still to train."
    yield from (line for passed, line in quality.requirement(summary) if passed)
    yield from manifest.notes
    if (counted["engine"] == "builtin").any():
        yield ENGINE_NOTE


def _resolution(summary: Summary) -> str | None:
    goal = summary.manifest.goal or {}
    settings = store.behaviors(summary.manifest.configurations[0].trainer, goal.get("behavior"))
    rates = [rate for name in summary.ranked if (rate := summary.rows[name]["steps_per_second"]) > 0]
    if not (settings and rates and summary.manifest.runs):
        return None
    period = settings[0]["summary_freq"]
    seconds = " to ".join(dict.fromkeys(number(period / rate) for rate in (max(rates), min(rates))))
    return f"The goal is checked every {period:,} steps, so times have a resolution of {seconds} s."


def warnings(summary: Summary) -> Iterator[str]:
    """Runs with the same trouble share one line."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for run in summary.runs[summary.runs["warnings"].notna()].to_dict("records"):
        for warning in dict.fromkeys(run["warnings"].splitlines()):
            symptom, _, advice = warning.partition("; ")
            alike[advice or symptom].setdefault(run["run"], f"{run['run']}: {warning}")
    for run in summary.failed.head(MOST_LINES).to_dict("records") if summary.manifest.imported else ():
        yield f"{run['run']}: {run['reason']}."
    for lines in [list(by_run.values()) for by_run in alike.values()][:MOST_LINES]:
        yield f"{lines[0]}." + (f" Likewise {count(len(lines) - 1, 'more run')}: see runs.csv." if lines[1:] else "")
    for run in summary.counted[summary.counted["tag"].isna()].head(MOST_LINES).to_dict("records"):
        yield f"{run['run']}: {run['reason']}."
    if cut := int(summary.counted["eval_cut_episodes"].sum()):
        yield (
            f"{count(cut, 'evaluation episode')} had not ended after "
            f"{(summary.manifest.evaluation or {})['max_episode_steps']:,} steps, and counted with the return so far. "
            "A model may be stuck; if episodes are that long, raise evaluation.max_episode_steps."
        )
    short = summary.counted[summary.counted["cycles"].lt(LEAST_CYCLES).fillna(False)]
    if len(short) and not summary.manifest.goal:
        yield (
            f"{count(len(short), 'run')} of {listing(list(short['configuration'].unique()))} held fewer than "
            f"{LEAST_CYCLES} collect-and-update cycles after warm-up, so the rate may misjudge what updates cost. "
            f"Raise the budget to at least {LEAST_CYCLES + 2} times buffer_size in steps."
        )
