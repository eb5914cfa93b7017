"""What each method of the race is worth, on simulated games that replay recorded learning curves."""

import contextlib
import io
from unittest import mock

import numpy as np
import optuna

from mlagents_bench.tuning import race
from simulation import SimulatedGame, search

GAMES = range(3000, 3060)  # The race's constants were chosen on other games.
LIMIT = 2700  # seconds, or 27 runs of the baseline
VARIANTS = {
    "as it is": contextlib.nullcontext,
    "without TPE": lambda: mock.patch.object(race, "sampler", optuna.samplers.RandomSampler),
    "without capping": lambda: mock.patch.object(race, "BOUND_MULTIPLIER", 1000),
    "with a bound of 2": lambda: mock.patch.object(race, "BOUND_MULTIPLIER", 2),
    "with eight seeds": lambda: mock.patch.object(race, "MAX_SEEDS", 8),
}


def log_gain(seed, near):
    game = SimulatedGame(seed, near=near)
    with contextlib.redirect_stdout(io.StringIO()):
        winner = search(game, LIMIT, optuna.create_study(sampler=race.sampler(seed))).run()[0].changes
    return np.log(game.typical({}) / game.typical(winner))


def race_methods(_):
    for near in (False, True):
        first = None
        for name, variant in VARIANTS.items():
            with variant():
                gains = np.array([log_gain(seed, near) for seed in GAMES])
            first = gains if first is None else first
            error = np.std(gains - first, ddof=1) / np.sqrt(len(gains))
            figure = f"The winner's true gain, best settings {'near' if near else 'anywhere'}, {name}"
            yield figure, f"{np.exp(gains.mean()):.2f} (standard error of the difference: {error:.0%})", "", None
