"""What a study with no goal says of learning, in words. common_reward.py has the figures."""

import math
from collections.abc import Iterator

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import ELO_TAG, REWARD_TAG
from mlagents_bench.wording import interval, listing, number, span, tag_words


def reward_words(summary: Summary) -> str:
    if len(summary.common_rewards) > 1:
        return "each behavior's common reward"
    tags = summary.counted.loc[summary.counted["common_reward"].notna(), "tag"].unique()
    reward = summary.common_rewards[0]
    return f"{tag_words(tags[0] if len(tags) == 1 else REWARD_TAG)} {reward:{',.0f' if abs(reward) >= 1000 else '.4g'}}"


def _seconds(summary: Summary, name: str) -> float:
    return float(summary.rows[name]["seconds_to_common_reward"])


def answer(summary: Summary) -> str:
    arrived = [name for name in summary.by_reward if math.isfinite(_seconds(summary, name))]
    leader, baseline, reward = arrived[0], summary.manifest.baseline, reward_words(summary)
    if len(arrived) == 1:
        return f"Only {leader} learnt its way to {reward}, in {span(_seconds(summary, leader))}."
    rival = baseline if baseline in arrived[1:] else arrived[1]
    ratio = summary.reward_speedup(leader, rival)
    sure = (
        "unconfirmed, with too few runs" if math.isnan(ratio.low) else f"95% interval {interval(ratio.low, ratio.high)}"
    )
    sentence = f"{leader} was the first to reach {reward}, in {span(_seconds(summary, leader))} against "
    sentence += f"{span(_seconds(summary, rival))} for {rival} ({number(ratio.value)}× as fast; {sure})."
    leaders = stats.not_clearly_behind(arrived, summary.reward_speedup)
    if len(leaders) > 1 and not math.isnan(ratio.low):
        sentence += f" There is no clear difference between {listing(leaders)} in that."
    if missed := [name for name in summary.by_reward if name not in arrived]:
        sentence += f" {listing(missed, 4)} did not get there."
    return sentence


def on_rate(summary: Summary) -> str:
    name = summary.ranked[0]
    rate = number(summary.rows[name]["steps_per_second"])
    if name == summary.by_reward[0]:
        return f"{name} also took the most steps per second ({rate})."
    return f"{name} took the most steps per second ({rate}), and did not learn the fastest."


def verdict(summary: Summary, name: str) -> str:
    baseline = summary.manifest.baseline
    if name not in summary.by_reward:
        return "cannot be compared by that reward"
    if math.isinf(_seconds(summary, name)):
        return "did not get there"
    if baseline not in summary.by_reward:
        return "got there; the baseline cannot be compared"
    ratio = summary.reward_speedup(name, baseline)
    if math.isinf(_seconds(summary, baseline)) and ratio.verdict == "unclear":
        return "got there, and the baseline did not"
    unclear = "unconfirmed: too few runs for an interval" if math.isnan(ratio.low) else "no clear difference"
    return ratio.verdict.replace("unclear", unclear)


def notes(summary: Summary) -> Iterator[str]:
    how = "Import with --goal" if summary.manifest.imported else "Give the study a goal"
    if summary.by_reward and summary.counted["tag"].eq(ELO_TAG).all():
        yield "ELO is won against a run's own earlier selves, so it compares two runs only roughly."
    if summary.reward_leads:
        yield f"With no goal, it ranks by the time to the level of the weakest good run. {how} to rank by another."
        return
    if len(summary.ranked) < 2 and summary.manifest.imported:
        return
    yield "This study has no goal, so it ranks steps per second. A higher rate need not mean faster learning."
    if summary.ranked and not summary.recommended:
        yield f"The rewards do not show which run learnt faster, so none is recommended. {how}, or with --tag."
