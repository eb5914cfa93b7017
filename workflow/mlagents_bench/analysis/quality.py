"""Whether the runs were good enough: how well their models play, and the study's requirement."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mlagents_bench import wording
from mlagents_bench.analysis import stats
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import uses_self_play
from mlagents_bench.wording import count, estimate, interval, number

SELF_PLAY = "Under self-play a model is evaluated against itself, which says nothing of its skill, so it has no return."


class Play(NamedTuple):
    """How the leader's models play beside the baseline's."""

    code: Literal["not-compared", "self-play", "not-shown", "worse", "no-worse", "better"]
    words: str = ""

    @property
    def is_worse(self) -> bool:
        return self.code == "worse"


def average_return(summary: Summary, name: str) -> str:
    """With its interval: over the runs, or, where there is only one, over that run's episodes."""
    runs = summary.arms[name].runs
    source = runs[0] if len(runs) == 1 else summary.rows[name]
    return estimate(*(source[f"eval_return{end}"] for end in ("", "_low", "_high")))


def plays_as_well(summary: Summary) -> Play:
    """Compares the configuration to use with the baseline, which it would replace.

    "No worse" rests on the lower bound of the difference, so noise and few seeds lead to "not shown".
    """
    returns = {name: summary.rows[name]["eval_return"] for name in summary.ranked}
    played = [name for name, value in returns.items() if not math.isnan(value)]
    leader, baseline = next(iter(summary.order), ""), summary.manifest.baseline
    if leader not in played:
        trainers = [one.trainer for one in summary.manifest.configurations if one.name == leader]
        if summary.manifest.evaluation and any(map(uses_self_play, trainers)):
            return Play("self-play", SELF_PLAY)
        return Play("not-compared")
    if baseline == leader or baseline not in played:
        words = f"In evaluation, the average return of {leader} was {average_return(summary, leader)}."
        return Play("not-compared", words)
    gap = stats.difference_of_all_pairs(*(summary.arms[name].known("eval_return") for name in (leader, baseline)))
    figures = f"average return {number(returns[leader])} against {number(returns[baseline])}"
    if math.isnan(gap.low):
        words = f"There are too few seeds to say whether {leader} plays as well as {baseline} ({figures})."
        return Play("not-shown", words)
    figures += f"; 95% interval of the difference {interval(gap.low, gap.high)}"
    if gap.high < 0:
        return Play("worse", f"But in evaluation {leader} plays worse than {baseline} ({figures}).")
    if gap.low > 0:
        return Play("better", f"In evaluation {leader} also plays better than {baseline} ({figures}).")
    if gap.low == 0:
        return Play("no-worse", f"In evaluation {leader} plays no worse than {baseline} ({figures}).")
    words = f"In evaluation {leader} may play as well as {baseline}, or return up to {number(-gap.low)} less"
    return Play("not-shown", f"{words} ({figures}).")


def requirement(summary: Summary) -> Iterator[tuple[bool, str]]:
    """For each configuration that it covers: whether more than half of the runs met it, and that in words."""
    if not (require := summary.manifest.require):
        return
    wanted = wording.requirement(require)
    runnable = [configuration.name for configuration in summary.manifest.configurations if not configuration.not_run]
    for name in require.get("configurations") or runnable or summary.rows:
        runs = summary.arms[name].runs
        met = sum(bool(run["requirement_met"]) for run in runs)
        passed = 2 * met > len(runs)
        verdict = "met" if passed else "missed"
        line = f"{name} {verdict} the requirement: {met} of {count(len(runs), 'run')} reached {wanted}."
        if runs and not passed and not len(summary.arms[name].known("best_reward")):
            line += " No summary held a reward: see that episodes end, and lower summary_freq."
        if unknown := sum(run["requirement_met"] is None for run in runs):
            line += f" {count(unknown, 'run')} could not be judged, since files of theirs are lost."
        yield passed, line


def shortfalls(summary: Summary) -> list[str]:
    """What sets the exit status to 1, besides failed runs."""
    failed = summary.runs[summary.runs["eval_failure"].notna()]
    lines = [
        f"{count(len(failed), 'evaluation')} failed, such as that of {run['run']}: {run['eval_failure']}."
        for run in failed.head(1).to_dict("records")
    ]
    return lines + [line for passed, line in requirement(summary) if not passed]
