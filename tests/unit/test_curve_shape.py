"""What a learning curve is taken to have done, through noise, and in any units."""

import numpy as np
import pytest

from mlagents_bench.analysis import curve_shape
from mlagents_bench.contract import ELO_TAG, REWARD_TAG
from mlagents_bench.store.series import Series


def shape_of(values, tag=REWARD_TAG):
    steps = np.arange(1, len(values) + 1)
    return curve_shape.classify(Series([tag] * len(values), 1000 * steps, 10.0 * steps, np.array(values, float)))


@pytest.mark.parametrize(
    ("course", "kinds"),
    [
        (lambda at: np.minimum(1, 3 * at), {"plateau"}),
        (lambda at: 1 - np.exp(-40 * at), {"plateau"}),
        (lambda at: at, {"rising"}),
        (lambda at: np.interp(at, [0.8, 1], [0, 1]), {"rising"}),
        (lambda at: np.interp(at, [0, 0.3, 0.5, 0.7], [0, 1, 1, 0.1]), {"collapsed"}),
        (lambda at: -at, {"flat"}),
    ],
)
def test_a_curves_course_is_told_through_its_noise_in_any_units(course, kinds):
    generator = np.random.default_rng(3)
    for _ in range(60):
        count, scale = generator.integers(40, 400), 10 ** generator.uniform(-3, 4)
        values = course(np.arange(count) / count) + generator.normal(0, 0.01, count) + generator.uniform(-2, 2)
        assert shape_of(scale * values).kind in kinds


@pytest.mark.parametrize("count", [6, 10, 40, 300])
def test_noise_is_seldom_taken_for_learning(count):
    generator = np.random.default_rng(count)
    assert sum(shape_of(generator.normal(0, 1, count)).kind != "flat" for _ in range(400)) <= 0.08 * 400


def test_a_goal_lies_a_little_under_the_level_and_is_met_by_its_own_curve():
    generator = np.random.default_rng(0)
    for _ in range(200):
        count, scale, offset = generator.integers(12, 200), 10 ** generator.uniform(-3, 4), generator.uniform(-2, 2)
        rising = np.minimum(np.arange(1, count + 1) / (count * generator.uniform(0.3, 0.7)), 1)
        values = scale * (offset + rising + generator.normal(0, 0.02, count))
        goal = shape_of(values).goal
        assert 0.85 < goal.reward / scale - offset < 1.03
        assert values[goal.step // 1000 - 1] >= goal.reward - 1e-6 * scale


def test_one_low_first_summary_shows_that_a_quick_learner_learnt():
    assert shape_of([-0.7, -2.8, *[-0.5, -0.55, -0.6] * 100]).kind == "plateau"


def test_an_elo_must_rise_by_more_than_it_wanders_between_equals():
    assert shape_of(np.linspace(1200, 1220, 50), ELO_TAG).kind == "flat"
    assert shape_of(np.linspace(1200, 1250, 50), ELO_TAG).kind == "rising"


def test_a_few_summaries_say_nothing():
    assert [shape_of(values).kind for values in ([], [1], [0, 1, 2], [1, 1, 1, 1, 1])] == ["too-short"] * 4
