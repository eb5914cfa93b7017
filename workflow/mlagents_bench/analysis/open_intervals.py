"""Finds speed-ups whose interval is unbounded because runs missed the goal, and what would bound it."""

import math
from dataclasses import dataclass, field

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import behaviors

MAX_ADVISED_SEEDS = 40


@dataclass(frozen=True)
class OpenIntervals:
    """The configurations whose speed-up has no lower or no upper bound, with the remedies that apply."""

    names: list[str]
    misses: dict[str, int]  # the missed runs of each configuration involved, the baseline included
    larger_budget: dict[str, float] = field(default_factory=dict)  # to try, if the budget ended the misses
    max_steps: int | None = None  # the trainer's, if that ended them instead
    more_seeds: int | None = None  # at the same rate of misses, so many seeds would bound the interval


def find_open_intervals(summary: Summary, names: list[str]) -> OpenIntervals | None:
    """Looks at the speed-ups of `names` over the baseline. Returns None if all of them are bounded."""
    manifest = summary.manifest
    names = [name for name in names if summary.estimate(name, "speedup").is_open]
    if not names:
        return None
    missing = {name: summary.arms[name] for name in (manifest.baseline, *names) if summary.arms[name].misses}
    misses = {name: arm.misses for name, arm in missing.items()}
    if manifest.imported or not missing:
        return OpenIntervals(names, misses)
    budget = _larger_budget(manifest.budget, list(missing.values()))
    max_steps = None
    if not budget:
        trainer = next(one.trainer for one in manifest.configurations if one.name in missing)
        max_steps = max(settings["max_steps"] for settings in behaviors(trainer))
    worst = max(missing.values(), key=lambda arm: arm.misses)
    return OpenIntervals(names, misses, budget, max_steps, _seeds_for_a_bound(worst))


def _larger_budget(budget: dict[str, float], arms: list[Arm]) -> dict[str, float]:
    """Returns twice what the misses spent, or nothing if the budget did not end them.

    A miss says only that more is needed, so twice as much is a first try.
    """
    missed = [run for arm in arms for run in arm.runs if run["outcome"] != "reached"]
    was_spent = any(run[unit] >= budget[unit] for run in missed for unit in budget if run[unit])
    if not (was_spent or any(run["reused"] == "curve" for run in missed)):
        return {}
    return {unit: max(limit, 2 * max(run[unit] or 0 for run in missed)) for unit, limit in budget.items()}


def _seeds_for_a_bound(arm: Arm) -> int | None:
    """An end of the interval is finite once fewer pairs of runs hold a miss than the interval leaves out."""
    miss_rate = arm.misses / len(arm.runs)
    for seeds in range(len(arm.runs) + 1, MAX_ADVISED_SEEDS + 1):
        tail = stats.tail_at_look(seeds) if arm.sequential else stats.TAIL
        if math.ceil(miss_rate * seeds - 1e-9) * seeds < stats.ratio_rank(seeds, seeds, tail):
            return seeds
    return None
