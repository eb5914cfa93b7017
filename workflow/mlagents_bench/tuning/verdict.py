"""What the confirmation comes to."""

import math
import statistics
from typing import NamedTuple

from mlagents_bench.analysis import sharpness
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.tuning import holding
from mlagents_bench.tuning.search import Search
from mlagents_bench.tuning.subject import WINNER
from mlagents_bench.wording import bounds, count, number

NO_CHANGE = "Change nothing."


class Verdict(NamedTuple):
    recommended: bool
    answer: str


def judge(summary: Summary, search: Search) -> Verdict:
    baseline, has_goal = summary.manifest.baseline, bool(summary.manifest.goal)
    if WINNER not in summary.arms:
        return Verdict(False, f"The search found nothing faster than {baseline}. {NO_CHANGE}")
    speedup, arm = summary.speedup(WINNER, baseline), summary.arms[WINNER]
    seeds = f"{count(len(arm.runs), 'seed')} that the search never saw"
    if math.isnan(speedup.low):
        return Verdict(False, f"The search's leader is unconfirmed: {seeds} are too few for an interval. {NO_CHANGE}")
    fast = f"as fast as {baseline}{' in steps per second' * (not has_goal)}"
    sure = bounds(speedup.low, speedup.high, "×")
    if speedup.value == math.inf:
        figure = f"{sure} {fast}, with 95% confidence"
    else:
        figure = f"{number(speedup.value)}× {fast} (95% interval{':' * speedup.is_open} {sure})"
    to_close = f" {sharpness.why_open(summary, [WINNER])}" if speedup.is_open else ""
    if summary.verdict(WINNER, baseline) != "faster" or (has_goal and 2 * arm.misses >= len(arm.runs)):
        return Verdict(False, f"Nothing is clearly faster. On {seeds}, its leader was {figure}. {NO_CHANGE}{to_close}")
    if summary.rows[WINNER]["failed"]:
        return Verdict(False, f"On {seeds}, its leader was {figure}, but some of its runs failed. {NO_CHANGE}")
    if has_goal:
        ours, theirs = (_returns(summary, name) for name in (WINNER, baseline))
        if not holding.holds(ours, least := search.bar(theirs)):
            played = f"{number(statistics.fmean(ours))}, where {number(least)} is asked" if ours else "unknown"
            return Verdict(False, f"The leader was {figure}, but its models' return is {played}. {NO_CHANGE}")
    held = ", and its models hold up in evaluation" * has_goal
    return Verdict(True, f"On {seeds}, {WINNER} is {figure}{held}.{to_close}")


def _returns(summary: Summary, name: str) -> list[float]:
    reached = (run["eval_return"] for run in summary.arms[name].runs if run["outcome"] == "reached")
    return [value for value in reached if math.isfinite(value)]
