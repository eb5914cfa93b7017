"""Performance profiles (Dolan and Moré, 2002), with every run counted and every study given the same weight."""

from typing import NamedTuple

import numpy as np

from mlagents_bench.analysis.arms import Arm, Measure
from mlagents_bench.analysis.log_ratios import Array
from mlagents_bench.analysis.overall import Overall


class Profile(NamedTuple):
    """A step function: `shares[i]` of a configuration's runs came within `factors[i]` of their study's best run.

    A miss is within no factor, so the last share is that of the runs that reached the goal.
    """

    factors: Array
    shares: Array


def profiles(overall: Overall, measure: Measure) -> dict[str, Profile]:
    """Returns the profile of each configuration, over the studies in which it has a speed-up."""
    means = overall.means(measure)
    factors: dict[str, list[Array]] = {name: [] for name in means}
    for study in overall.studies_of(measure):
        names = [name for name, mean in means.items() if study.manifest.name in mean.ratios]
        costs = {name: cost for name in names if len(cost := _costs(study.arms[name], measure))}
        best = min((cost.min() for cost in costs.values()), default=np.inf)
        for name, cost in costs.items():
            factors[name].append(cost / best if 0 < best < np.inf else np.full_like(cost, np.inf))
    return {name: _profile(by_study) for name, by_study in factors.items() if by_study}


def _costs(arm: Arm, measure: Measure) -> Array:
    if measure != "rate":
        return arm.to_goal(measure).to_goal
    with np.errstate(divide="ignore"):
        return 1 / arm.known("steps_per_second")


def _profile(by_study: list[Array]) -> Profile:
    factors = np.concatenate(by_study)
    weights = np.concatenate([np.full(len(runs), 1 / len(runs) / len(by_study)) for runs in by_study])
    order = np.argsort(factors)[: np.isfinite(factors).sum()]
    return Profile(factors[order], np.cumsum(weights[order]))
