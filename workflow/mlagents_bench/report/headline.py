"""The first screen's few words: what to change, what that gains, and what it saves."""

import math
from typing import NamedTuple

from mlagents_bench.analysis import acceleration, differences, learning, quality, scaling, unconfirmed
from mlagents_bench.analysis.findings import goal_words
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.wording import bounds, count, listing, number, span

MOST_NAMED, MOST_LISTED = 3, 10  # changes, in the title and in its table
APART = 1.15  # from here on, a reader who divides the two medians will wonder at the speed-up


class Headline(NamedTuple):
    title: str
    gain: str
    of_what: str
    sure: str
    lines: list[str]
    changes: list[list[str]]  # a header, then rows


def of(summary: Summary, name: str | None) -> Headline | None:
    """None unless that configuration is faster than the baseline, or may be."""
    baseline = summary.manifest.baseline
    if not name or name == baseline or not {name, baseline} <= set(summary.order):
        return None
    gain, lead = summary.gain(name, baseline), unconfirmed.lead(summary)
    if lead and lead.rival != baseline:
        lead = None
    if not (gain.verdict == "faster" or (lead and math.isfinite(lead.gain))):
        return None
    named = {one.name: one for one in summary.manifest.configurations}
    known = named[baseline].factors and named[name].factors
    changes = differences.between([named[baseline], named[name]]) if known else {}
    said = listing([f"{setting} to {levels[1]}" for setting, levels in changes.items()])
    title = f"Change {count(len(changes), 'setting')}, as {name} does" if changes else f"Train as {name} does"
    title = f"Set {said}" if 0 < len(changes) <= MOST_NAMED and len(said) < 70 else title
    figure = gain.value if math.isfinite(gain.value) else gain.low
    if lead:
        title, sure = f"Unconfirmed: {name} leads", f"With {unconfirmed.runs_each(summary, lead)}, that may be luck."
    elif figure == gain.value:
        sure = f"95% interval: {bounds(gain.low, gain.high, '×')}."
    else:
        sure = f"A 95% bound: {baseline} mostly missed the goal."
    saving = _saving(summary, figure, figure != gain.value)
    lines = [f"That would save {saving}"] if lead else [f"That saves {saving}", *_cautions(summary, name)]
    lines += [scaling.on_knee(scaling.curves(summary.arms)[0])] if summary.manifest.scaling else []
    rows = [[setting, *levels] for setting, levels in changes.items()]
    if rows[MOST_LISTED:]:
        rows[MOST_LISTED - 1 :] = [[f"and {len(rows) - MOST_LISTED + 1} more, under Method", "", ""]]
    return Headline(
        title,
        f"{'at least ' * (figure != gain.value)}{number(figure)}×",
        f"as fast as {baseline}, {_measure(summary)}",
        sure,
        lines,
        [["Setting", "From", "To"], *rows],
    )


def of_trainers(summary: Summary) -> Headline | None:
    """None unless mlagents-fast is clearly faster in every workload."""
    every = acceleration.pairs(summary)
    if any(pair.gain.verdict != "faster" for pair in every):
        return None
    mean = acceleration.mean_gain(every)
    return Headline(
        "Train with mlagents-fast",
        f"{number(mean)}×",
        acceleration.of_what(every),
        f"With 95% intervals, the gains go {acceleration.spread(every)}.",
        [f"That saves {min(1 - 1 / mean, 0.99):.0%} of each run. A heavier game gains less."],
        [],
    )


def _measure(summary: Summary) -> str:
    if summary.reward_leads:
        return f"to {learning.reward_words(summary)}"
    return f"to {goal_words(summary.manifest.goal)}" if summary.manifest.goal else "in steps per second"


def _seconds(summary: Summary, name: str) -> float:
    row = summary.rows[name]
    if summary.manifest.goal or summary.reward_leads:
        return float(row["median_seconds" if summary.manifest.goal else "seconds_to_common_reward"])
    return 3600 * float(row["hours_to_max_steps"])


def _saving(summary: Summary, gain: float, is_bound: bool) -> str:
    """It follows from the speed-up, so that the two figures agree."""
    share, before = 1 - 1 / gain, _seconds(summary, summary.manifest.baseline)
    saves = f"{'at least ' * is_bound}{min(share, 0.99):.0%} of each run"
    if not math.isfinite(before):
        return f"{saves}."
    if summary.manifest.goal or summary.reward_leads:
        return f"{saves}: about {span(share * before)} of {span(before)}."
    return f"{saves}: about {span(share * before)} of {span(before)} to max_steps, if it learns as much from a step."


def _cautions(summary: Summary, name: str) -> list[str]:
    baseline, lines = summary.manifest.baseline, []
    if summary.manifest.tune:  # its own verdict has weighed the rest
        return []
    if not summary.reward_leads and (rivals := [one for one in summary.leaders if one not in (name, baseline)]):
        lines.append(f"It is not clearly ahead of {listing(rivals, MOST_NAMED)}.")
        lines[-1] += " The best of so many has probably had some luck." * (len(rivals) > MOST_NAMED)
    if summary.rows[name].get("crosses_batches"):
        lines.append("The two were trained in different batches, and a machine drifts.")
    play = quality.plays_as_well(summary)
    return lines + [play.words] * play.is_worse


def on_medians(summary: Summary) -> str | None:
    """Why a speed-up is not the one median over the other, for the first configuration where that shows."""
    return next(filter(None, (_on_medians(summary, name) for name in summary.ranked[:MOST_LISTED])), None)


def _on_medians(summary: Summary, name: str) -> str | None:
    baseline = summary.manifest.baseline
    if not (summary.manifest.goal and baseline in summary.ranked and _seconds(summary, name)):
        return None
    medians, gain = _seconds(summary, baseline) / _seconds(summary, name), summary.speedup(name, baseline).value
    if not (0 < medians < math.inf and 0 < gain < math.inf) or 1 / APART < medians / gain < APART:
        return None
    return (
        f"The medians of {baseline} and {name} are {number(medians)}× apart, and the speed-up is {number(gain)}×. "
        "It is the median of the ratios between their single runs, so it does not hang on the middle run of each."
    )
