"""The statistics of the mean over studies."""

import math

import numpy as np
import pytest
from scipy.stats import ttest_ind

from mlagents_bench.analysis import log_ratios, stats
from mlagents_bench.analysis.stats import Sample
from mlagents_bench.analysis.stratified import geometric_mean, of_all_pairs
from suite_simulation import coverage


def runs(*spent):
    """A negative number is a miss that was stopped there."""
    return Sample(np.abs(np.array(spent, float)), np.array(spent) > 0)


EIGHTFOLD = of_all_pairs(runs(80, 88, 96, 104), runs(10, 11, 12, 13))


def test_with_no_miss_the_margin_is_welchs():
    a, b = runs(9, 14, 30, 22), runs(3, 4, 3.5, 5, 4.4)
    expected = ttest_ind(np.log(a.spent), np.log(b.spent), equal_var=False).confidence_interval()
    margin = log_ratios.margin(log_ratios.variances(log_ratios.all_pairs(a, b)))
    assert margin == pytest.approx((expected.high - expected.low) / 2)


@pytest.mark.parametrize(
    ("baseline", "challenger", "capped", "bound", "is_open"),
    [
        ((20, 20, 20, 20), (10, 10, 10, 10), 2, "exact", (False, False)),
        ((-20, -20, -20, -20), (10, 10, 10, 10), 2, "lower", (False, True)),
        ((10, 10, 10, 10), (-20, -20, -20, -20), 0.5, "upper", (True, False)),
        ((-20, -20, -20, -20), (10, 10, 10, -20), 2, "lower", (True, True)),
        ((20, 20, 20, 20), (10, 10, 10, -30), 2, "exact", (True, False)),
        ((20,) * 10, (10,) * 9 + (-30,), 2, "exact", (False, False)),  # ten seeds outweigh one miss
        ((-900, -900, -900, -900), (-20, -20, -20, -20), 1, "neither", (True, True)),  # being stopped early is no gain
        ((90, 90, 90, 90), (-20, -20, -20, -20), 1, "neither", (True, False)),
    ],
)
def test_what_misses_leave_of_a_mean(baseline, challenger, capped, bound, is_open):
    mean = geometric_mean([EIGHTFOLD, of_all_pairs(runs(*baseline), runs(*challenger))])
    assert (mean.capped.value, mean.bound) == (pytest.approx(math.sqrt(8 * capped)), bound)
    assert (mean.low == 0, mean.high == math.inf) == is_open
    assert 0 < mean.capped.low < mean.capped.value < mean.capped.high < math.inf


def test_a_single_run_gives_no_interval():
    mean = geometric_mean([EIGHTFOLD, of_all_pairs(runs(-20), runs(10, 10))])
    assert mean.capped.value == pytest.approx(4)
    assert np.isnan([mean.low, mean.high, mean.capped.low, mean.capped.high]).all()


def test_properties_of_random_studies():
    random = np.random.default_rng(1)
    for _ in range(200):
        needed = [np.exp(random.normal(size=random.integers(2, 8))) for _ in range(2)]
        budgets = np.exp(random.normal(1, 1, 2))
        a, b = (Sample(np.minimum(one, most), one < most) for one, most in zip(needed, budgets, strict=True))
        ratio, mirrored = of_all_pairs(a, b), of_all_pairs(b, a)
        unlimited = math.log(stats.ratio_of_all_pairs(*(runs(*one) for one in needed)).value)
        assert ratio.least - 1e-9 <= min(ratio.capped, unlimited) <= max(ratio.capped, unlimited) <= ratio.most + 1e-9
        assert (ratio.capped, ratio.least) == pytest.approx((-mirrored.capped, -mirrored.most))
        mean = geometric_mean([ratio])
        assert mean.low <= mean.capped.low * (1 + 1e-9) and mean.capped.high <= mean.high * (1 + 1e-9)


@pytest.mark.parametrize(
    ("tasks", "seeds", "shape", "misses"),
    [(2, 4, "skewed", "none"), (2, 4, "lognormal", "many"), (4, 6, "skewed", "few"), (12, 4, "skewed", "many")],
)
def test_the_intervals_cover_the_truth(tasks, seeds, shape, misses):
    assert min(coverage(tasks, seeds, shape, misses, suites=40 // tasks + 3, repeats=20)) >= 0.93
