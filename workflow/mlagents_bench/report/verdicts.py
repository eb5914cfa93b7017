"""The one place where a study's verdict becomes sentences. The terminal, the HTML and the Markdown all show these."""

import math
from typing import Any

from mlagents_bench.analysis import acceleration, quality, scaling, stats
from mlagents_bench.analysis.stats import Estimate
from mlagents_bench.analysis.study import Conclusions
from mlagents_bench.analysis.summary import Metric, Summary
from mlagents_bench.analysis.verdict import StudyVerdict
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.wording import (
    bounds,
    count,
    estimate,
    interval,
    listing,
    number,
    requirement,
    reward_text,
    span,
    tag_words,
)

SAME = f"the same within {stats.SAME:.0%}"
NO_LEADER = {
    "not-trained": "Nothing has been trained.",
    "nothing-measured": "No run has finished with a result to rank.",
    "not-comparable": "No run can be ranked.",
}
SKILL = {"eval_return": "average return", "eval_win_rate": "win rate"}
PLAY_QUALITY = {
    "not-evaluated": "",
    "not-compared": "In evaluation, the {measure} of {leader} was {alone}.",
    "too-few-seeds": "There are too few seeds to say whether {leader} plays as well as {baseline} ({returns}).",
    "worse": "But in evaluation {leader} plays worse than {baseline} ({returns}).",
    "better": "In evaluation {leader} also plays better than {baseline} ({returns}).",
    "no-worse": "In evaluation {leader} plays no worse than {baseline} ({returns}).",
    "not-shown": "In evaluation {leader} may play as well as {baseline}, or up to {loss} worse ({returns}).",
}


def answer(summary: Summary, conclusions: Conclusions) -> str:
    """Returns the paragraph that answers a study's question."""
    if conclusions.compares_trainers:
        pairs = conclusions.trainer_pairs
        return f"mlagents-fast takes {number(acceleration.mean_gain(pairs))}× {gain_basis(pairs)}: {gain_range(pairs)}."
    sentences = [_verdict(summary, conclusions.verdict)]
    if conclusions.scaling:
        sentences.insert(0, knee(conclusions.scaling.fits[0]))
    second = conclusions.second_verdict
    if second and second.metric == "common-reward":
        sentences.append(f"The runs can also be ranked by their time to a reward. {_verdict(summary, second)}")
    elif second and second.leader == conclusions.verdict.leader:
        sentences.append(f"{second.leader} also took the most steps per second ({number(second.median)}).")
    elif second:
        rate = number(second.median)
        sentences.append(f"{second.leader} took the most steps per second ({rate}), but did not learn the fastest.")
    sentences.append(play_quality(summary, conclusions.play_quality))
    return " ".join(filter(None, sentences))


def _verdict(summary: Summary, verdict: StudyVerdict) -> str:
    if verdict.code in NO_LEADER:
        return NO_LEADER[verdict.code]
    if verdict.code == "goal-missed":
        return f"No configuration reached {target(summary, 'goal')} in more than half of its runs."
    leader = verdict.leader
    result = _result(summary, verdict)
    missed = f" {listing(verdict.missed, 4)} did not get there." if verdict.missed else ""
    if verdict.code == "only-one":
        has_others = summary.not_ranked or len(summary.ranked) > 1
        alone = " No other run can be ranked with it." if has_others else " There is nothing to compare it with."
        return f"{leader} {result}.{missed or alone}"
    margin = speedup_phrase(verdict.speedup, verdict.rival, verdict.crosses_batches)
    if verdict.code == "fastest":
        return f"{leader} is the fastest: it {result}, {margin}.{missed}"
    if verdict.code == "unconfirmed":
        return f"Unconfirmed: {leader} {result}, {margin}. {may_be_luck(summary, verdict)}{missed}"

    why = ": there are too few seeds for an interval" if verdict.tie == "too-few-seeds" else ""
    text = f"There is no clear difference between {listing([leader, *verdict.tied])}{why}. {leader} leads: it {result}"
    text += f", {margin}." if verdict.speedup.verdict == "faster" else "."
    if verdict.tie == "same":
        text += f" They are {SAME}."
    return text + missed


def _result(summary: Summary, verdict: StudyVerdict) -> str:
    """Returns what the leader did, such as `reached mean reward 1 in a median of 10.7 s`."""
    of_runs = "a median of " if summary.rows[verdict.leader]["runs"] > 1 else ""
    if verdict.metric == "rate":
        return f"took {of_runs}{number(verdict.median)} steps per second"
    return f"reached {target(summary, verdict.metric)} in {of_runs}{span(verdict.median)}"


def speedup_phrase(speedup: Estimate, rival: str, crosses_batches: bool = False) -> str:
    """Returns a phrase such as `5.70x as fast as player (95% interval 4.10 to 7.20)`."""
    if math.isnan(speedup.low):
        return f"{factor(speedup)} as fast as {rival}" if math.isfinite(speedup.value) else f"and {rival} did not"
    across = ", across batches" if crosses_batches else ""
    return f"{factor(speedup)} as fast as {rival} ({confidence(speedup, rival)}{across})"


def factor(speedup: Estimate) -> str:
    """Returns `5.70x`, or the lower bound where misses make the speed-up infinite."""
    return f"at least {number(speedup.low)}×" if math.isinf(speedup.value) else f"{number(speedup.value)}×"


def confidence(speedup: Estimate, rival: str) -> str:
    """Returns how sure a speed-up over `rival` is, such as `95% interval 4.10 to 7.20`."""
    if math.isinf(speedup.value):
        return f"a 95% bound, since {rival} mostly missed the goal"
    colon = ":" if speedup.is_open else ""
    return f"95% interval{colon} {bounds(speedup.low, speedup.high, '×')}"


def may_be_luck(summary: Summary, verdict: StudyVerdict) -> str:
    """Returns the warning that goes with an unconfirmed lead."""
    are_single = all(summary.rows[name]["runs"] == 1 for name in (verdict.leader, verdict.rival))
    return f"With {'one run each' if are_single else 'so few runs'}, that may be luck."


def goal_words(goal: dict[str, Any]) -> str:
    """Returns a goal in words, such as `mean reward 1`."""
    return f"{tag_words(goal['tag'])} {goal['reward']:g}"


def target(summary: Summary, metric: Metric) -> str:
    """Returns the reward that times are measured to: the study's goal, or the common reward."""
    if metric == "goal":
        return goal_words(summary.manifest.goal or {})
    if len(summary.common_rewards) > 1:
        return "each behavior's common reward"
    tags = summary.counted.loc[summary.counted["common_reward"].notna(), "tag"].unique()
    value = reward_text(summary.common_rewards[0])
    return f"{tag_words(tags[0] if len(tags) == 1 else REWARD_TAG)} {value}"


def play_quality(summary: Summary, play: quality.PlayQuality) -> str:
    """Returns the sentence on how well the leader's models play, or nothing if they were not evaluated."""
    if play.code == "not-evaluated":
        return PLAY_QUALITY[play.code]
    baseline, column = summary.manifest.baseline, quality.skill_column(summary)
    ours, theirs = (number(summary.estimate(name, column).value) for name in (play.leader, baseline))
    returns = f"{SKILL[column]} {ours} against {theirs}"
    if not math.isnan(play.difference.low):
        returns += f"; 95% interval of the difference {interval(play.difference.low, play.difference.high)}"
    return PLAY_QUALITY[play.code].format(
        leader=play.leader,
        baseline=baseline,
        returns=returns,
        measure=SKILL[column],
        alone=estimate(*quality.skill(summary, play.leader, column)),
        loss=number(-play.difference.low),
    )


def requirement_result(summary: Summary, result: quality.RequirementResult) -> str:
    """Returns whether a configuration met the study's requirement, in words."""
    if result.failed_evaluations and not result.runs:
        failed = f"{count(result.failed_evaluations, 'evaluation')} failed"
        return f"{result.configuration} has no win rate to hold against the requirement, because {failed}."
    line = f"{result.configuration} {'met' if result.passed else 'missed'} the requirement: "
    require = summary.manifest.require or {}
    line += f"{result.met} of {count(result.runs, 'run')} reached {requirement(require)}."
    if "reward" in require and result.runs and not result.passed and not result.has_rewards:
        line += " No summary held a reward. Check that episodes end, and lower summary_freq."
    if result.failed_evaluations:
        line += f" That count leaves out {count(result.failed_evaluations, 'run')} whose evaluation failed."
    if result.unknown:
        line += f" {count(result.unknown, 'run')} could not be judged, because files are lost."
    return line


def shortfalls(summary: Summary) -> list[str]:
    """Returns a line for each thing besides a failed run that sets the exit status to 1."""
    lines = []
    failed = summary.runs.dropna(subset="eval_failure")
    if len(failed):
        run = failed.iloc[0]
        lines.append(f"{count(len(failed), 'evaluation')} failed, such as that of {run['run']}: {run['eval_failure']}.")
    return lines + [requirement_result(summary, one) for one in quality.check_requirement(summary) if not one.passed]


def gain_basis(pairs: list[acceleration.Pair]) -> str:
    """Returns the words that follow mlagents-fast's mean gain."""
    return f"as many steps a second as the stock trainer, in the geometric mean of {len(pairs)} workloads"


def gain_range(pairs: list[acceleration.Pair]) -> str:
    """Returns the least and the greatest of mlagents-fast's gains, with their workloads."""
    least, *_, most = sorted(pairs, key=lambda pair: pair.gain.value)
    return f"from {estimate(*least.gain, '×')} in {least.stock} to {estimate(*most.gain, '×')} in {most.stock}"


def cpus(curve: scaling.CurveFit | scaling.ScalingCurve) -> str:
    """Returns the CPUs of a scaling curve, such as `8 cores, 16 threads`."""
    return f"{count(curve.cores, 'core')}, {count(curve.threads, 'thread')}"


def knee(fit: scaling.CurveFit) -> str:
    """Returns the sentence on how many players come close to the best rate."""
    high = fit.knee.high or fit.most_players
    levels = str(high) if fit.knee.low == high else f"{fit.knee.low} to {high}"
    if not fit.knee.high:
        levels += " or beyond"
    players = count(fit.knee.players, "player")
    return f"On {cpus(fit)}, {scaling.NEAR_BEST:.0%} of the best rate takes {players} (range: {levels})."
