"""Simulated pairs of studies whose true speeds are known, for the error rate and the power of the CI gate."""

from dataclasses import dataclass

import numpy as np

from mlagents_bench.analysis import ci_gate
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.comparison import Reach

STEPS, SUMMARY_FREQ, RATE = 10_000, 1000, 500
STEPS_SPREAD, RATE_SPREAD = 0.35, 0.03  # standard deviations of the logarithms, between runs


@dataclass(frozen=True)
class Pair:
    seeds: int = 3
    configurations: int = 1  # only the first has the change
    repeats_exactly: bool = False  # whether a seed needs the same steps on both sides
    budget: int = 40_000  # steps
    stuck: float = 0.0  # the share of seeds that never learn
    drift: float = 0.03  # the standard deviation of the machine's log speed between the two sides
    rate: float = 1.0  # B's over A's
    steps: float = 1.0  # likewise, and infinite for a blinded agent


def _needed(random, pair):
    steps = STEPS * np.exp(STEPS_SPREAD * random.gumbel(size=pair.seeds) / 1.28)
    return np.where(random.random(pair.seeds) < pair.stuck, np.inf, steps)


def _arm(random, needed, rate, budget):
    runs = []
    for seed, steps in enumerate(np.ceil(needed / SUMMARY_FREQ) * SUMMARY_FREQ):
        own_rate, spent = rate * np.exp(random.normal(0, RATE_SPREAD)), min(steps, budget)
        run = {"seed": seed, "batch": "1", "steps": spent, "seconds": spent / own_rate, "steps_per_second": own_rate}
        if steps <= budget:
            runs.append(run | {"outcome": "reached", "steps_to_goal": spent, "seconds_to_goal": run["seconds"]})
        else:
            runs.append(run | {"outcome": "budget", "steps_to_goal": None, "seconds_to_goal": None})
    return Arm(runs)


def _fails(random, pair):
    machine = np.exp(random.normal(0, pair.drift))
    for index in range(pair.configurations):
        rate, more_steps = (pair.rate, pair.steps) if index == 0 else (1, 1)
        in_a = _needed(random, pair)
        in_b = more_steps * (in_a if pair.repeats_exactly else _needed(random, pair))
        a = _arm(random, in_a, RATE, pair.budget)
        b = _arm(random, in_b, RATE * rate * machine, pair.budget)
        reaches = [Reach(pair.seeds - arm.misses, pair.seeds) for arm in (a, b)]
        # The longer a run would have needed, the lower its best reward. Stuck seeds and blinded agents are alike.
        ranks = [np.minimum(steps, 1e9 + random.random(pair.seeds)) for steps in (in_a, in_b)]
        all_learnt_less = ranks[1].min() > ranks[0].max()
        check = ci_gate.check_reach(*reaches, pair.configurations, all_learnt_less)
        check = check or ci_gate.check_time(a, b, 0.9, pair.configurations, has_same_settings=True)
        if check.code in ci_gate.FAILING:
            return True
    return False


def share_failed(pair, repeats):
    """Returns how often the gate fails at --fail-below 0.9."""
    random = np.random.default_rng(0)
    return float(np.mean([_fails(random, pair) for _ in range(repeats)]))
