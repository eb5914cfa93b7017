"""The evaluation gate, in seeded simulations where the truth is known."""

import itertools

import numpy as np
import pytest

from mlagents_bench.analysis.evaluation_gate import Gate

SIZES = [(3, 1), (6, 1), (3, 10), (6, 10), (6, 50), (12, 20)]  # seeds, and the episodes of each
STANDARDISED = {  # mean 0 and standard deviation 1
    "normal": lambda random, shape: random.normal(size=shape),
    "rare losses": lambda random, shape: 1 - random.exponential(size=shape),
    "rare wins": lambda random, shape: random.exponential(size=shape) - 1,
    "heavy losses": lambda random, shape: (np.e**0.5 - random.lognormal(size=shape)) / (np.e**2 - np.e) ** 0.5,
}


def spread(kind, episodes, seeds=0.0):
    """Returns around a level, with those standard deviations between episodes and between seeds."""

    def draw(random, level, shape):
        return level + episodes * STANDARDISED[kind](random, shape) + random.normal(0, seeds, (shape[0], 1))

    return draw


def rare_bad_seeds(size):
    def draw(random, level, shape):
        return level + size * STANDARDISED["rare losses"](random, (shape[0], 1)) + random.normal(0, 0.1, shape)

    return draw


def successes(chance):
    """0/1 returns, scaled so that the baseline's mean is 1."""
    return lambda random, level, shape: (random.random(shape) < chance * level) / chance


def pass_rate(draw, level, shape, repeats, has_goal=True, first=0.0, reference=1.0):
    """Of models at `level`, where an untrained one is at 0, and the baseline's and the goal are at 1."""
    random, gate = np.random.default_rng(0), Gate(reference if has_goal else None, first)

    def runs(level):
        return (first + (reference - first) * draw(random, level, shape)).tolist()

    return np.mean([gate.judge(runs(level), runs(1)).code == "holds" for _ in range(repeats)])


NOISES = {f"0/1, {chance}": successes(chance) for chance in (0.1, 0.5, 0.9, 1)}
NOISES |= {f"{kind}, {size}": spread(kind, size) for kind in STANDARDISED for size in (0.01, 0.3, 1, 10)}
NOISES |= {f"seeds, {size}": spread("normal", size, size) for size in (0.03, 0.1, 0.3, 1, 10)}
NOISES |= {f"rare bad seeds, {size}": rare_bad_seeds(size) for size in (0.1, 0.3, 1)}


@pytest.mark.parametrize(("repeats", "sampling_error"), [(200, 0.03), pytest.param(2000, 0, marks=pytest.mark.slow)])
@pytest.mark.parametrize("noise", NOISES)
def test_a_model_a_fifth_worse_passes_at_most_5_percent_of_the_time(noise, repeats, sampling_error):
    rates = {shape: pass_rate(NOISES[noise], 0.8, shape, repeats) for shape in SIZES}
    print(noise, rates)
    assert max(rates.values()) <= 0.05 + sampling_error


@pytest.mark.parametrize(("first", "reference"), [(-1300, -300), (-1, 1), (20, 195)])
def test_the_sign_and_the_scale_of_the_rewards_make_no_difference(first, reference):
    for level, has_goal in itertools.product((0.8, 1), (True, False)):
        setting = (spread("rare losses", 0.4), level, (6, 20), 100, has_goal)
        assert pass_rate(*setting, first, reference) == pass_rate(*setting)


@pytest.mark.parametrize(
    ("draw", "shape", "least"),
    [
        (successes(0.95), (6, 50), 0.95),
        (successes(0.95), (6, 20), 0.75),
        (spread("normal", 0.25, 0.05), (6, 20), 0.85),
        (spread("normal", 0.5, 0.05), (6, 50), 0.8),
        (spread("normal", 1, 0.05), (8, 50), 0.45),
        (spread("normal", 1, 0.05), (6, 10), 0.03),
    ],
)
def test_an_equal_model_passes_as_often_as_the_data_allow(draw, shape, least):
    rates = [pass_rate(draw, 1, shape, 400, has_goal) for has_goal in (True, False)]
    print(shape, rates)
    assert rates[0] >= least


def test_with_the_same_mean_more_noise_never_helps():
    random, gate = np.random.default_rng(1), Gate(1, 0)
    for _ in range(50):
        noise = random.normal(size=(2, 6, 20))
        noise -= noise.mean(axis=(1, 2), keepdims=True)
        results = [gate.judge(*(0.95 + size * noise).tolist()) for size in (0, 0.1, 0.3, 1, 3)]
        passes = [result.code == "holds" for result in results]
        assert passes == sorted(passes, reverse=True) and passes[0] and not passes[-1]


@pytest.mark.parametrize(
    ("candidate", "code"),
    [
        ([[1], [1], [1], [1], [0], [0]], "below-bar"),
        ([[0.84] * 20] * 6, "below-bar"),
        ([[1]] * 6, "not-shown"),
        ([[1] * 50] * 2, "not-shown"),
        ([], "not-shown"),
        ([*[[1] * 20] * 5, [0.3] * 20], "not-shown"),
        ([[1] * 20] * 6, "holds"),
        ([[0.9] * 20] * 6, "holds"),
    ],
)
def test_against_a_bar_of_085(candidate, code):
    assert Gate(1, 0).judge(candidate, [[1] * 20] * 6).code == code


def test_the_bar_is_the_baselines_return_or_a_lower_goal():
    def bar(gate, baseline):
        return gate.judge([[-9999] * 9] * 3, [[baseline] * 9] * 3).bar

    assert bar(Gate(195, 20), 420) == pytest.approx(195 - 0.15 * 175)
    assert bar(Gate(1, 0.2), 0.8) == pytest.approx(0.71)
    assert bar(Gate(None, -1300), -300) == pytest.approx(-450)
    assert Gate(None, 0).judge([[1] * 20] * 6, []).code == "not-shown"
