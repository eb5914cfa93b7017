"""How an imported run's learning went, in words: whether it levelled off, was still rising, or fell back."""

import math
import shlex

import numpy as np
import pandas as pd

from mlagents_bench.analysis import plateau
from mlagents_bench.collect import crossing
from mlagents_bench.contract import ELO_TAG, REWARD_TAG
from mlagents_bench.store.series import Series
from mlagents_bench.wording import number, span, tag_words

RISING = 0.1  # of the way from the start, gained from the third quarter to the last
FALLEN = 0.3  # of the way from the start to the peak
CLEAR = 4  # standard errors of a smoothed value: the highest of many is picked
LEAST_ELO = 30  # it wanders by less than this between equals
WORTH_STOPPING = 0.75  # of the run's steps


def words(curve: Series, tag: str, timed: bool, behavior: str | None) -> str:
    """`timed` says whether its seconds are the time that it took. A `behavior` is one of several."""
    values, name = (curve := crossing.real(curve)).value, tag_words(tag) + f" of {behavior}" * bool(behavior)
    if len(values) < plateau.LEAST_SUMMARIES:
        return f"It has too few summaries of {name} to show how it learnt."

    def at(step: int, seconds: float) -> str:
        return f"{span(seconds)} (step {step:,})" if timed and math.isfinite(seconds) else f"step {step:,}"

    quarter, end = max(2, len(values) // 4), at(int(curve.step[-1]), float(curve.seconds[-1]))
    level, before = float(np.median(values[-quarter:])), float(np.median(values[-2 * quarter : -quarter]))
    start = float(np.median(first := values[: max(1, len(values) // 20)]))
    width = max(3, quarter // 2)
    smooth = pd.Series(values).rolling(width, center=True).median().to_numpy()
    early, late = (plateau.scatter(half) for half in (values[: 2 * quarter], values[-2 * quarter :]))
    least = LEAST_ELO * (tag == ELO_TAG)
    clear = max(CLEAR * late / math.sqrt(width), least)
    rise = smooth[peak := int(np.nanargmax(smooth))] - start
    risen = rise > math.hypot(clear, CLEAR * early / math.sqrt(len(first)))
    if risen and smooth[peak] - level > max(FALLEN * rise, clear) and peak < len(values) - quarter:
        return (
            f"Its {name} rose to about {number(smooth[peak])} near step {curve.step[peak]:,}, and fell back to "
            f"{number(level)}. A checkpoint from then may play better than the last model."
        )
    found, ends = plateau.find(curve), f"{number(start)} at first, and about {number(level)} by {end}"
    early = min(early, late) if found else early  # a steep climb counts as scatter
    error = math.hypot(early / math.sqrt(len(first)), late / math.sqrt(quarter))
    if level - start <= max(CLEAR * error, least):
        return f"Its {name} did not clearly rise: {ends}."
    if not found:
        return f"Its {name} rose, with too much scatter to say if it has levelled off: {ends}."
    if level - before > RISING * (level - start) or found.step > WORTH_STOPPING * curve.step[-1]:
        return f"Its {name} came to {number(values[-1])} by {end}, and had not clearly levelled off."
    option = f"--goal {found.goal:g}" + f" --tag {shlex.quote(tag)}" * (tag != REWARD_TAG)
    return (
        f"Its {name} had levelled off, near {number(level)}, by {at(found.step, found.seconds)}, and it trained on to "
        f"{end}. Take {found.goal:g} as the goal ({option}), and stop at about step {found.step:,}, once the curve is "
        f"there: that saves {1 - found.step / curve.step[-1]:.0%} of the steps."
    )
