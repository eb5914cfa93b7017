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
    return f"{tag_words(tags[0] if len(tags) == 1 else REWARD_TAG)} {reward:{',.0f' if abs(reward) >= 1000 else '.3g'}}"


def answer(summary: Summary) -> str:
    order, baseline = summary.by_reward, summary.manifest.baseline
    leaders = stats.not_clearly_behind(order, summary.reward_speedup)
    leader, rival = order[0], baseline if baseline in order[1:] else order[1]
    seconds = [span(summary.rows[name]["seconds_to_common_reward"]) for name in (leader, rival)]
    ratio = summary.reward_speedup(leader, rival)
    sentence = f"The best that all ranked runs reached is {reward_words(summary)}."
    if not summary.reward_tells:
        return f"{sentence} That is too little learning to choose by: {_least(summary)} got no further."
    sure = (
        "unconfirmed, with too few runs" if math.isnan(ratio.low) else f"95% interval {interval(ratio.low, ratio.high)}"
    )
    sentence += f" {leader} got there first, in {seconds[0]} against {seconds[1]} for {rival}"
    sentence += f" ({number(ratio.value)}× as fast; {sure})."
    if len(leaders) > 1 and not math.isnan(ratio.low):
        sentence += f" There is no clear difference between {listing(leaders)} in that."
    return sentence


def _least(summary: Summary) -> str:
    """The run that sets the common reward."""
    runs = summary.counted[summary.counted["common_reward"].notna()]
    return str(runs.sort_values("best_reward")["run"].iloc[0])


def on_rate(summary: Summary) -> str:
    name = summary.ranked[0]
    rate = number(summary.rows[name]["steps_per_second"])
    if name == summary.by_reward[0] or not summary.reward_tells:
        return f"{name} {'also ' * summary.reward_tells}took the most steps per second ({rate})."
    return f"{name} took the most steps per second ({rate}), and did not learn the fastest."


def verdict(summary: Summary, name: str) -> str:
    ratio = summary.reward_speedup(name, summary.manifest.baseline)
    if math.isnan(ratio.value):
        return "it has no reward to compare" if name not in summary.by_reward else "the baseline has no reward"
    if not summary.reward_tells:
        return "too little learning to say"
    unclear = "unconfirmed: too few runs for an interval" if math.isnan(ratio.low) else "no clear difference"
    return ratio.verdict.replace("unclear", unclear)


def notes(summary: Summary) -> Iterator[str]:
    how = "Import with --goal" if summary.manifest.imported else "Give the study a goal"
    if summary.by_reward and summary.counted["tag"].eq(ELO_TAG).all():
        yield "ELO is won against a run's own earlier selves, so it compares two runs only roughly."
    if summary.reward_leads:
        yield f"This study has no goal, so it ranks by the time to that reward. {how} to rank by another."
        return
    if len(summary.ranked) < 2 and summary.manifest.imported:
        return
    yield "This study has no goal, so it ranks steps per second. A higher rate need not mean faster learning."
    if summary.by_reward and not summary.reward_tells:
        yield f"The best that all runs reached, {reward_words(summary)}, is too little to compare by. {how} for that."
    elif summary.ranked and not summary.recommended:
        yield f"The rewards do not show which run learnt faster, so none is recommended. {how}, or with --tag."
