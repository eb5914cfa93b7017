"""The scaling analysis, on simulated hosts of 8 cores and 16 threads."""

import numpy as np
import pytest

from mlagents_bench.analysis import scaling
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.study.configurations import scaling_levels
from mlagents_bench.system import host
from support import HOST

LEVELS = scaling_levels([host.Core(n, (n, n + 8)) for n in range(8)])
TRUTHS = {
    "cores": lambda players, cores, threads: min(players, cores),
    "threads": lambda players, cores, threads: min(players, threads),
    "neither": lambda players, cores, threads: min(players, 2),
}


def simulate(generator, truth, noise=0.03):
    drift, arms = generator.normal(0, 0.1, 6), {}
    for level in LEVELS:
        threads = level["cpus"] * (1 if level.get("smt") is False else 2)
        rates = 300 * truth(level["envs"], level["cpus"], threads) * np.exp(drift + generator.normal(0, noise, 6))
        common = level | {"batch": "b", "cpu_set": " ".join(map(str, range(threads)))}
        arms[str(level)] = Arm([common | {"seed": seed, "steps_per_second": rate} for seed, rate in enumerate(rates)])
    return arms


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_verdict_is_the_truth_or_none(truth):
    generator = np.random.default_rng(1)
    quiet = [scaling.follows(scaling.curves(simulate(generator, TRUTHS[truth], 0.02))) for _ in range(40)]
    noisy = [scaling.follows(scaling.curves(simulate(generator, TRUTHS[truth], 0.15))) for _ in range(40)]
    assert quiet.count(truth) >= 36
    assert set(quiet + noisy) <= {truth, "unclear"}


def test_a_trainer_that_tops_out_at_eight_players_is_not_taken_for_the_cores():
    arms = simulate(np.random.default_rng(2), lambda players, cores, threads: min(players, 8), 0.01)
    assert scaling.follows(scaling.curves(arms)) == "neither"


@pytest.mark.parametrize("noise", [0.03, 0.15])
def test_the_knees_range_covers_the_true_knee(noise):
    generator, law = np.random.default_rng(3), scaling.ScalingLaw("", 1, 0.15, 0.004)
    rates = {players: law.rate(players) for players in (1, 2, 4, 8, 16, 32)}
    true = min(players for players, rate in rates.items() if rate >= 0.9 * max(rates.values()))
    knees = [
        scaling.knee(scaling.curves(simulate(generator, lambda n, *_: rates[n], noise))[0].levels) for _ in range(300)
    ]
    assert np.mean([knee.low <= true <= (knee.high or np.inf) for knee in knees]) >= 0.93


def test_a_law_is_fitted_only_with_enough_levels():
    levels = scaling.curves(
        simulate(np.random.default_rng(4), lambda n, *_: scaling.ScalingLaw("", 1, 0.1, 0.003).rate(n), 0.01)
    )[0].levels
    law = scaling.fit(levels)
    assert (law.contention, law.crosstalk) == pytest.approx((0.1, 0.003), rel=0.15)
    assert scaling.fit({n: levels[n] for n in (1, 2, 4, 8)}).code == "amdahl"
    assert scaling.fit({n: levels[n] for n in (1, 2, 4)}) is None


def test_a_rate_that_still_climbs_has_its_knee_beyond():
    levels = scaling.curves(simulate(np.random.default_rng(5), lambda n, *_: n))[0].levels
    assert scaling.knee(levels) == scaling.Knee(players=32, low=32, high=None)


@pytest.mark.parametrize(
    ("change", "follows", "obstacles"),
    [
        ({}, "cores", []),
        ({"virtual": True}, None, ["virtual-machine"]),
        ({"mixed_cores": True}, None, ["mixed-cores"]),
        ({"cores": 2, "threads": 4}, None, ["too-few-cores"]),
        ({"threads": 8}, None, ["no-smt"]),
    ],
)
def test_a_host_that_cannot_tell_cores_from_threads_gets_no_verdict(change, follows, obstacles):
    result = scaling.analyse(simulate(np.random.default_rng(6), TRUTHS["cores"], 0.01), HOST | change)
    whole = result.fits[0]
    assert (whole.cores, whole.threads, whole.knee) == (8, 16, scaling.Knee(players=8, low=8, high=8))
    assert (result.follows, result.obstacles) == (follows, obstacles)
