"""How often the intervals of the mean over studies hold the truth, in simulated suites."""

import itertools

import numpy as np

from suite_simulation import MISSES, SHAPES, coverage

DESIGNS = ((2, 4), (2, 6), (4, 5), (12, 4), (12, 6))  # tasks and seeds
LEAST_COVERAGE = 0.93


def overall_coverage(_):
    for misses in MISSES:
        cases = itertools.product(DESIGNS, SHAPES)
        found = np.array([coverage(*design, shape, misses, suites=40, repeats=25) for design, shape in cases])
        for interval, shares in zip(("confidence bounds", "interval within the budget"), found.T, strict=True):
            measured = f"{shares.min():.1%} to {shares.max():.1%}"
            figure = f"Coverage of the {interval} over studies (misses: {misses})"
            yield figure, measured, f"at least {LEAST_COVERAGE:.0%}", bool(shares.min() >= LEAST_COVERAGE)
