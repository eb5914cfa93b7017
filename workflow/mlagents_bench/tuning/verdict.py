"""What the confirmation comes to."""

import math
import statistics
from typing import NamedTuple

from mlagents_bench.analysis import sharpness
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.store.search import FAST
from mlagents_bench.tuning import holding
from mlagents_bench.tuning.search import Search
from mlagents_bench.tuning.subject import WINNER
from mlagents_bench.wording import bounds, count, number

NO_CHANGE = "Change nothing."


class Verdict(NamedTuple):
    recommended: bool
    answer: str


def judge(summary: Summary, search: Search) -> Verdict:
    """Of the search's winner, with the stock trainer."""
    if WINNER not in summary.arms:
        return Verdict(False, f"The search found nothing faster than {summary.manifest.baseline}. {NO_CHANGE}")
    return _judge(summary, search, WINNER, "the search's leader", NO_CHANGE)


def judge_fast(summary: Summary, search: Search) -> Verdict:
    if FAST not in summary.arms:
        return Verdict(False, "")
    return _judge(summary, search, FAST, f"{FAST}, with mlagents-fast,", "Stay with mlagents-learn.")


def together(stock: Verdict, fast: Verdict) -> str:
    first = stock.answer.replace(NO_CHANGE, "Change no setting.") if fast.recommended else stock.answer
    return f"{first} {fast.answer}".strip()


def _judge(summary: Summary, search: Search, name: str, it: str, otherwise: str) -> Verdict:
    baseline, has_goal = summary.manifest.baseline, bool(summary.manifest.goal)
    speedup, arm = summary.speedup(name, baseline), summary.arms[name]
    seeds = f"{count(len(arm.runs), 'seed')} that the search never saw"
    if (fewer := len(summary.arms[baseline].runs)) < len(arm.runs):
        seeds += f" ({fewer} of them for {baseline})"
    if math.isnan(speedup.low):
        return Verdict(False, f"{seeds} are too few for an interval, so {it} is unconfirmed. {otherwise}")
    fast = f"as fast as {baseline}{' in steps per second' * (not has_goal)}"
    sure = bounds(speedup.low, speedup.high, "×")
    if speedup.value == math.inf:
        figure = f"{sure} {fast}, with 95% confidence"
    else:
        figure = f"{number(speedup.value)}× {fast} (95% interval{':' * speedup.is_open} {sure})"
    to_close = f" {sharpness.why_open(summary, [name])}" if speedup.is_open else ""
    if name == FAST and WINNER in summary.arms and summary.speedup(WINNER, baseline).is_open and not arm.misses:
        to_close = ""  # the baseline's misses, of which the other verdict has told
    was = f"On {seeds}, {it} was {figure}"
    if summary.verdict(name, baseline) != "faster" or (has_goal and 2 * arm.misses >= len(arm.runs)):
        return Verdict(False, f"{was}, which is not clearly faster. {otherwise}{to_close}")
    if summary.rows[name]["failed"]:
        return Verdict(False, f"{was}, but some of its runs failed. {otherwise}")
    if has_goal:
        ours, theirs = (_returns(summary, one) for one in (name, baseline))
        if not holding.holds(ours, least := search.bar(theirs)):
            played = f"{number(statistics.fmean(ours))}, where {number(least)} is asked" if ours else "unknown"
            return Verdict(False, f"{was}, but its models' return is {played}. {otherwise}")
    held = ", and its models hold up in evaluation" * has_goal
    said = f"On {seeds}, {name} is" if name == WINNER else f"With mlagents-fast, {name} is"
    return Verdict(True, f"{said} {figure}{held}.{to_close}")


def _returns(summary: Summary, name: str) -> list[float]:
    reached = (run["eval_return"] for run in summary.arms[name].runs if run["outcome"] == "reached")
    return [value for value in reached if math.isfinite(value)]
