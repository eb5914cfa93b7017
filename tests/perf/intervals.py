"""How often the intervals of the mean over studies hold the truth, and how often the CI gate fails, in simulation."""

import itertools
import math
from dataclasses import replace

import numpy as np

from gate_simulation import Pair, share_failed
from suite_simulation import MISSES, SHAPES, coverage

DESIGNS = ((2, 4), (2, 6), (4, 5), (12, 4), (12, 6))  # tasks and seeds
LEAST_COVERAGE = 0.93
GATE_CASES = {
    "unchanged, repeating exactly": Pair(repeats_exactly=True),
    "unchanged": Pair(),
    "unchanged, ten configurations": Pair(configurations=10),
    "unchanged, a fifth of the seeds stuck": Pair(stuck=0.2),
    "unchanged, a fifth of the seeds stuck, ten configurations": Pair(stuck=0.2, configurations=10),
    "unchanged, half of the runs missing the budget": Pair(budget=11_000),
    "half the rate, repeating exactly": Pair(rate=0.5, repeats_exactly=True),
    "half the rate": Pair(rate=0.5),
    "half the rate in one of ten configurations": Pair(rate=0.5, configurations=10),
    "half the rate, a fifth of the seeds stuck": Pair(rate=0.5, stuck=0.2),
    "0.8 of the rate, repeating exactly": Pair(rate=0.8, repeats_exactly=True),
    "twice the steps": Pair(steps=2),
    "blinded": Pair(steps=math.inf),
    "blinded, a fifth of the seeds stuck": Pair(steps=math.inf, stuck=0.2),
    "blinded, a fifth of the runs missing the budget": Pair(steps=math.inf, budget=15_000),
    "half the rate and half the steps": Pair(rate=0.5, steps=0.5),
}


def overall_coverage(_):
    for misses in MISSES:
        cases = itertools.product(DESIGNS, SHAPES)
        found = np.array([coverage(*design, shape, misses, suites=40, repeats=25) for design, shape in cases])
        for interval, shares in zip(("confidence bounds", "interval within the budget"), found.T, strict=True):
            measured = f"{shares.min():.1%} to {shares.max():.1%}"
            figure = f"Coverage of the {interval} over studies (misses: {misses})"
            yield figure, measured, f"at least {LEAST_COVERAGE:.0%}", bool(shares.min() >= LEAST_COVERAGE)


def gate_errors(_):
    for name, pair in GATE_CASES.items():
        shares = [share_failed(replace(pair, seeds=seeds), 1000) for seeds in (3, 4, 6)]
        is_unchanged = pair.rate == pair.steps == 1
        figure = f"The gate fails at 3, 4 and 6 seeds, {name}"
        target, met = ("at most 5%", max(shares) <= 0.05) if is_unchanged else ("", None)
        yield figure, ", ".join(f"{share:.1%}" for share in shares), target, met
