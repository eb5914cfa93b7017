"""What can be said of a study, in words. The terminal and the report both show these."""

import json
import math
from collections.abc import Iterator
from typing import Any

from mlagents_bench.analysis import (
    acceleration,
    arms,
    cautions,
    learning,
    quality,
    scaling,
    sharpness,
    stats,
    unconfirmed,
)
from mlagents_bench.analysis.diagnosis import overview
from mlagents_bench.analysis.diagnosis.findings import RunDiagnosis
from mlagents_bench.analysis.summary import TOO_FEW_SEEDS, Summary
from mlagents_bench.contract import behaviors
from mlagents_bench.store.analysis import Diagnoses
from mlagents_bench.wording import ENGINE_NOTE, bounds, count, duration, estimate, listing, number, span, tag_words

SAME = f"the same within {stats.SAME:.0%}"


def findings(summary: Summary, losses: list[str], diagnoses: list[RunDiagnosis]) -> dict[str, Any]:
    host = host_of(summary) if summary.manifest.scaling else None
    on_scaling = scaling.findings(summary.arms, host) if host else []  # the whole machine's knee comes first
    sentences = [*on_scaling[:1], answer(summary)]
    if summary.reward_leads:
        sentences = [learning.answer(summary), *on_scaling[:1], learning.on_rate(summary)]
    elif summary.by_reward:
        sentences.append(learning.answer(summary))
    of_trainers = acceleration.is_all_pairs(summary)
    said = [acceleration.answer(summary)] if of_trainers else [*sentences, quality.plays_as_well(summary).words]
    return {
        "title": summary.manifest.title,
        "answer": " ".join(filter(None, said)),
        "ranking": acceleration.table(summary) if of_trainers else ranking(summary),
        "notes": [*on_scaling[1:], *notes(summary)],
        "warnings": [*cautions.of_losses(losses), *cautions.warnings(summary)],
        "failed": len(summary.failed),
        "shortfalls": quality.shortfalls(summary),
        "diagnosed": _diagnosed(summary, diagnoses).model_dump(),
        "confirming": None if of_trainers or not (how := unconfirmed.confirming(summary)) else how.model_dump(),
        "imported": summary.manifest.imported,
    }


def _diagnosed(summary: Summary, diagnoses: list[RunDiagnosis]) -> Diagnoses:
    """An import shows every configuration. A study of ours shows the one to use, with its advice, and the baseline."""
    manifest = summary.manifest
    if manifest.imported:
        shown = list(dict.fromkeys([*summary.by_reward, *summary.ranked, *summary.rows]))
        return overview.lay_out(manifest, diagnoses, shown, advised=shown)
    first, counted = summary.recommended or next(iter(summary.ranked), manifest.baseline), set(summary.counted["run"])
    shown = [] if acceleration.is_all_pairs(summary) else list(dict.fromkeys([first, manifest.baseline]))
    of_this_host = [one for one in diagnoses if one.run in counted]
    return overview.lay_out(manifest, of_this_host, shown, advised=[] if manifest.tune else [first])


def goal_words(goal: dict[str, Any]) -> str:
    return f"{tag_words(goal['tag'])} {goal['reward']:g}"


def host_of(summary: Summary) -> dict[str, Any] | None:
    recorded = summary.counted["provenance"].dropna()
    return json.loads(recorded.iloc[0]).get("host") if len(recorded) else None


def answer(summary: Summary) -> str:
    goal, ranked, leaders = summary.manifest.goal, summary.ranked, summary.leaders
    if not ranked and summary.not_ranked:
        return "No run can be ranked."
    if not ranked:
        return "No run has finished with a figure to rank." if len(summary.runs) else "Nothing has been trained."
    leader, row = leaders[0], summary.rows[leaders[0]]
    if goal and math.isinf(row["median_seconds"]):
        return f"No configuration reached {goal_words(goal)} in more than half of its runs."
    of_runs = "a median of " * (row["runs"] > 1)
    took = (
        f"reached {goal_words(goal)} in {of_runs}{span(row['median_seconds'])}"
        if goal
        else f"took {of_runs}{number(row['steps_per_second'])} steps per second"
    )
    if len(ranked) == 1 and summary.not_ranked:
        return f"{leader} {took}. No other run can be ranked with it."
    if len(ranked) == 1:
        return f"{leader} {took}. There is nothing to compare it with."
    if len(leaders) == 1:
        baseline = summary.manifest.baseline
        rival = baseline if baseline in ranked[1:] else ranked[1]
        return f"{leader} is the fastest: it {took}, {_margin(summary, leader, rival)}."
    if not summary.reward_leads and (lead := unconfirmed.lead(summary)):
        margin = (
            f"{number(lead.gain)}× as fast as {lead.rival}" if lead.gain < math.inf else f"and {lead.rival} did not"
        )
        return f"Unconfirmed: {leader} {took}, {margin}. With {unconfirmed.runs_each(summary, lead)}, that may be luck."
    too_few = any(math.isnan(summary.speedup(leader, other).low) for other in leaders[1:])
    why = ": there are too few seeds for an interval" if too_few else ""
    sentence = f"There is no clear difference between {listing(leaders)}{why}. {leader} leads: it {took}"
    sentence += f", {_margin(summary, leader, summary.manifest.baseline)}." if row["verdict"] == "faster" else "."
    return sentence + f" They are {SAME}." * all(summary.speedup(leader, other).same for other in leaders[1:])


def _margin(summary: Summary, name: str, rival: str) -> str:
    speedup, arm = summary.speedup(name, rival), summary.arms[name]
    across = ", across batches" if arm.blocks and arms.crosses_batches(arm, summary.arms[rival]) else ""
    if math.isinf(speedup.value):
        return f"at least {number(speedup.low)}× as fast as {rival}, which mostly missed the goal (95% bound{across})"
    sure = f"95% interval{':' * speedup.is_open} {bounds(speedup.low, speedup.high, '×')}"
    return f"{number(speedup.value)}× as fast as {rival} ({sure}{across})"


def cell(row: dict[str, Any], name: str, unit: str = "") -> str:
    return estimate(row.get(name), row.get(f"{name}_low"), row.get(f"{name}_high"), unit)


def ranking(summary: Summary) -> list[list[str]]:
    """A header and a row for each configuration."""
    goal, by_reward = summary.manifest.goal, summary.reward_leads
    if goal:
        table = [["Configuration", "Reached", "Seconds to goal (95%)", "Speed-up (95%)", "Verdict"]]
    elif by_reward:
        seconds = f"Seconds to {learning.reward_words(summary)} (95%)"
        table = [["Configuration", seconds, "Speed-up to it (95%)", "Steps/s (95%)", "Gain in rate (95%)", "Verdict"]]
    else:
        table = [["Configuration", "Steps/s (95%)", "To max_steps", "Speed-up (95%)", "Verdict"]]
    for name in dict.fromkeys([*summary.by_reward * by_reward, *summary.ranked, *summary.rows]):
        row = summary.rows[name]
        if goal:
            figures = [f"{row['reached']} of {row['runs']}" if row["runs"] else "–", cell(row, "median_seconds")]
        elif by_reward:
            figures = [cell(row, "seconds_to_common_reward"), _ratio(row, "common_reward_speedup")]
            figures.append(cell(row, "steps_per_second"))
        else:
            hours = row.get("hours_to_max_steps", math.nan)
            figures = [cell(row, "steps_per_second"), "–" if math.isnan(hours) else duration(3600 * hours)]
        verdict = [] if row["verdict"] == "unclear" and row["reason"] else [row["verdict"]]
        words = ": ".join(filter(None, [*verdict, row["reason"]]))
        words = words.replace(TOO_FEW_SEEDS, "unconfirmed: too few runs for an interval")
        words += f"; {SAME}" * bool(row.get("same"))
        if by_reward and name in summary.ranked and row["verdict"] != "baseline":
            words = learning.verdict(summary, name)
        table.append([name, *figures, _ratio(row, "speedup"), words])
    return table


def _ratio(row: dict[str, Any], name: str) -> str:
    if name == "common_reward_speedup" and row.get(name) in (0, math.inf) and math.isnan(row[f"{name}_low"]):
        return "–"  # one of the two did not get there, and the verdict says which
    return number(row.get(name), "×") if row["verdict"] == "baseline" else cell(row, name, "×")


def notes(summary: Summary) -> Iterator[str]:
    manifest, counted = summary.manifest, summary.counted
    if not (manifest.goal or acceleration.is_all_pairs(summary)):
        yield from learning.notes(summary)
    elif manifest.goal and (resolution := _resolution(summary)):
        yield resolution
    yield from acceleration.notes(summary)
    yield from sharpness.notes(summary)
    if any(row.get("crosses_batches") for row in summary.rows.values()):
        yield "Some comparisons cross batches, and a machine drifts between commands. --again trains all as one batch."
    if len(summary.set_aside):
        hosts = listing(sorted(summary.set_aside["host"].dropna().unique()))
        yield f"{count(len(summary.set_aside), 'run')} from another host ({hosts}) are not counted. Use --again."
    for outcome, state in (("running", "Still training"), ("interrupted", "Interrupted")):
        if names := list(summary.runs.loc[summary.runs["outcome"].isin([outcome]), "run"]):
            yield f"{state}, and so in no figure yet: {listing(names)}."
    if missing := len(manifest.runs) - len(summary.runs) if manifest.runs else 0:
        yield f"{count(missing, 'run')} of this study {'is' if missing == 1 else 'are'} still to train."
    yield from (line for passed, line in quality.requirement(summary) if passed)
    yield from manifest.notes
    if (counted["engine"] == "builtin").any():
        yield ENGINE_NOTE


def _resolution(summary: Summary) -> str | None:
    goal = summary.manifest.goal or {}
    settings = behaviors(summary.manifest.configurations[0].trainer, goal.get("behavior"))
    rates = [rate for name in summary.ranked if (rate := summary.rows[name]["steps_per_second"]) > 0]
    if not (settings and rates and summary.manifest.runs):
        return None
    period = settings[0]["summary_freq"]
    seconds = " to ".join(dict.fromkeys(number(period / rate) for rate in (max(rates), min(rates))))
    return f"The goal is checked every {period:,} steps, so times have a resolution of {seconds} s."
