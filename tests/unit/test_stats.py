"""The statistics, in seeded simulations where the truth is known."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy import stats as reference

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.stats import Sample

STUDIES = 1500


def times(generator, studies, seeds, sigma, drift, medians, missed=0.0):
    """Lognormal times with a drift that a block shares. The budget cuts off that share of the slowest arm's runs."""
    block = generator.normal(0, drift, (studies, 1, seeds))
    true = np.array(medians)[:, None] * np.exp(block + generator.normal(0, sigma, (studies, len(medians), seeds)))
    budget = max(medians) * np.exp(reference.norm.isf(missed) * np.hypot(sigma, drift))
    return [[Sample(np.minimum(arm, budget), arm <= budget) for arm in study] for study in true]


def share(flags):
    return np.mean(list(flags))


def test_ranks_agree_with_scipy():
    assert [stats.median_rank(n) for n in (0, 5, 6, 10)] == [0, 0, 1, 2]
    assert [stats.ratio_rank(n, n) for n in (3, 6, 10)] == [0, 6, 24]
    for first, second in ((4, 4), (5, 9), (12, 7), (60, 60)):
        rank = stats.ratio_rank(first, second)

        def p(wins, first=first, second=second):
            ours = [min(second, max(0, wins - second * n)) - 0.5 + n / 1000 for n in range(first)]
            return reference.mannwhitneyu(ours, range(second), alternative="less", method="exact").pvalue

        assert p(rank - 1) <= 0.0251 and p(rank) > 0.025


@pytest.mark.parametrize("seeds", [6, 10])
@pytest.mark.parametrize(
    ("sigma", "drift", "missed"), [(0.2, 0, 0), (0.5, 0.1, 0.15), (0.35, 0.2, 0.3), (0.35, 0, 0.6)]
)
@pytest.mark.parametrize("speedup", [1, 2])
def test_intervals_cover_what_they_name(seeds, sigma, drift, missed, speedup):
    studies = times(np.random.default_rng(1), STUDIES, seeds, sigma, drift, [60 * speedup, 60], missed)
    ratios = [stats.ratio_of_all_pairs(*study) for study in studies]
    assert share(ratio.low <= speedup <= ratio.high for ratio in ratios) >= 0.93
    if speedup == 1:
        assert share(ratio.verdict != "unclear" for ratio in ratios) <= 0.07
    medians = [stats.median(study[0].to_goal) for study in studies]
    true_median = np.inf if missed > 0.5 else 60 * speedup
    assert share(median.low <= true_median <= median.high for median in medians) >= 0.93


@pytest.mark.parametrize("seeds", [6, 10])
def test_rate_intervals_hold_when_runs_stall_and_the_machine_drifts(seeds):
    generator = np.random.default_rng(2)
    rates = np.exp(generator.normal(0, 0.3, (STUDIES, 1, seeds)) + generator.normal(0, 0.05, (STUDIES, 2, seeds)))
    rates *= np.where(generator.random(rates.shape) < 0.1, 0.3, 1)
    ratios = [stats.ratio_in_blocks(1.3 * ours, theirs) for ours, theirs in rates]
    assert share(ratio.low <= 1.3 <= ratio.high for ratio in ratios) >= 0.93
    assert share(stats.ratio_in_blocks(*study).verdict != "unclear" for study in rates) <= 0.07


def test_ties_are_no_difference():
    generator = np.random.default_rng(3)
    steps = np.ceil(14 * np.exp(generator.normal(0, 0.06, (STUDIES, 2, 6)))) * 1000
    everyone = np.ones(6, bool)
    assert (
        share(stats.ratio_of_all_pairs(*(Sample(s, everyone) for s in study)).verdict != "unclear" for study in steps)
        <= 0.07
    )


def test_a_true_doubling_is_found():
    studies = times(np.random.default_rng(4), 4000, 6, 0.35, 0, [120, 60])
    assert share(stats.ratio_of_all_pairs(*study).verdict == "faster" for study in studies) >= 0.70


@pytest.mark.parametrize("paired", [False, True])
def test_no_winner_is_named_among_twenty_equals(paired):
    def speedup(study, one, other):
        if paired:
            return stats.ratio_in_blocks(study[other].spent, study[one].spent)
        return stats.ratio_of_all_pairs(study[other], study[one])

    winners = 0
    for study in times(np.random.default_rng(5), 600, 6, 0.35, 0.1, [60] * 20):
        ranked = sorted(range(20), key=lambda arm, study=study: np.median(study[arm].spent))
        winners += len(stats.not_clearly_behind(ranked, partial(speedup, study))) == 1
    assert winners <= 6


def test_swapping_the_sides_gives_the_reciprocal_and_the_estimate_lies_inside():
    for one, other in times(np.random.default_rng(6), 300, 6, 0.4, 0, [80, 60], missed=0.3):
        forth, back = stats.ratio_of_all_pairs(one, other), stats.ratio_of_all_pairs(other, one)
        with np.errstate(divide="ignore"):
            np.testing.assert_allclose(np.divide(1, forth), (back.value, back.high, back.low))
        assert not forth.value < forth.low and not forth.value > forth.high


def test_a_miss_is_infinite_and_few_seeds_give_no_interval():
    assert stats.median([1, 2, 3, np.inf, np.inf, np.inf]) == (np.inf, 1, np.inf)
    missed, reached = Sample(np.full(6, 100.0), np.zeros(6, bool)), Sample(np.full(6, 20.0), np.ones(6, bool))
    assert stats.ratio_of_all_pairs(missed, reached) == (np.inf, 5, np.inf)
    assert stats.ratio_of_all_pairs(missed, missed).verdict == "unclear"
    for count, ratio in itertools.product((1, 3), (0.1, 10)):
        assert stats.ratio_in_blocks([ratio] * count, [1] * count).verdict == "unclear"
