"""A simulated game, for the search. Each run replays a recorded one, stretched by how good its settings are.

So the spread between seeds and its heavy tail are those of real runs.
"""

import csv
import math
import random
from functools import cache
from pathlib import Path

import numpy as np
import optuna

from mlagents_bench.analysis import stats
from mlagents_bench.store.search_state import TrialResult
from mlagents_bench.study.model import TuneSection
from mlagents_bench.tuning import confirmation, race, space
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.search import Search

SETTINGS = {"trainer_type": "ppo", "hyperparameters": {"batch_size": 256, "buffer_size": 2560}}
CAN = {"areas": space.AREAS.around(1), "envs": [1, 2, 4]}
SPACE = space.build_space({"areas": 1, "envs": 1}, [SETTINGS], TuneSection(), CAN, has_goal=True)
OVERHEAD = 4
optuna.logging.set_verbosity(optuna.logging.ERROR)


@cache
def recorded_runs():
    """Real runs of RollerBall to reward 1: the steps of each over its configuration's median, and its first reward.

    They are kept apart from results/reference, so that `make reference` changes no seeded test.
    """
    with Path(__file__).with_name("simulation_runs.csv").open(encoding="utf-8", newline="") as file:
        return [(float(run["steps_over_median"]), float(run["first_reward"])) for run in csv.DictReader(file)]


class SimulatedGame:
    slots = blocks_at_once = 1
    goal, goal_is_reward, has_opponent = 1.0, True, False
    cycle_steps = 200  # between two updates
    baseline_seconds, budget = 100, 400
    adaptive_gain = 1  # in steps
    compares_rates = False

    def __init__(self, seed, effect=1.0, spread=1.0, collapses=lambda changes: False, near=False):
        """Each seed is another game, whose best settings lie anywhere in the space. A `spread` of 1 is as recorded.

        With `near`, the best settings lie near the baseline's, and settings far from them are three times as costly.
        """
        self._seed, self._effect, self._spread, self._collapses = seed, effect, spread, collapses
        generator = random.Random(seed)
        self._best = {name: generator.uniform(0, 1) for name in SPACE.hyperparameters}
        self._weights = {name: generator.choice([0.1, 0.1, 0.5, 3]) for name in SPACE.hyperparameters}
        if near:
            for name, grid in SPACE.hyperparameters.items():
                self._best[name] = grid.index(SPACE.baseline[name]) / (len(grid) - 1) + generator.gauss(0, 0.25)
                self._weights[name] *= 3
        self._training, self.most_at_once = [], 0
        self.clock, self.confirmed, self.seeds_searched, self.dies_at = 0.0, [[], [], []], set(), math.inf

    def now(self):
        return self.clock

    def budget_seconds(self, rate):
        return self.budget

    def rate(self, changes):
        return (
            200
            * (1 + self._effect * 3 * (1 - 1 / changes.get("areas", 1)))
            * changes.get("envs", 1) ** (-0.1 * self._effect)
            * (1 + 2 * self._effect * changes.get("accelerate", False))
        )

    def _penalty(self, changes):
        levels = SPACE.baseline | changes
        levels[space.BATCHES_PER_BUFFER] = levels[space.BUFFER_SIZE] / levels[space.BATCH_SIZE]
        places = {
            name: min(range(len(grid)), key=lambda at: abs(grid[at] - levels[name])) / (len(grid) - 1)
            for name, grid in SPACE.hyperparameters.items()
        }
        return sum(self._weights[name] * (place - self._best[name]) ** 2 for name, place in places.items())

    def typical(self, changes):
        steps = self.baseline_seconds * 200 / (self.adaptive_gain if "adaptive" in changes else 1)
        return steps / self.rate(changes) * math.exp(self._effect * (self._penalty(changes) - self._penalty({})))

    def needs(self, changes, seed):
        """The seconds to the goal, and the first reward."""
        length, first_reward = random.Random(repr((self._seed, changes, seed))).choice(recorded_runs())
        drift = math.exp(0.1 * math.sin(self.clock / 500))
        return self.typical(changes) * length**self._spread * drift, first_reward

    def run(self, changes, seed, cap):
        needs, first_reward = self.needs(changes, seed)
        needs = math.inf if self.goal is None or (self.compares_rates and seed >= confirmation.FIRST_SEED) else needs
        seconds = min(needs, cap, self.budget)
        if self.clock + seconds > self.dies_at:
            raise KeyboardInterrupt
        self.clock += seconds + OVERHEAD
        outcome = "reached" if needs == seconds else "budget" if seconds == self.budget else "stopped"
        noise = random.Random(repr((seed, changes, self._seed)))
        rate = self.rate(changes) * math.exp(noise.gauss(0, 0.03 * self._spread))
        steps = int(seconds * rate)
        cycles = max(0, steps // self.cycle_steps - 1)
        if cycles < 3:  # such a rate hangs on where the run happened to end
            rate *= noise.choice([1 / 3, 3])
        return TrialResult(
            outcome=outcome,
            seconds=seconds,
            steps=steps,
            rate=rate,
            cycles=cycles,
            first_reward=first_reward,
            episode_length=20,
        )

    def submit(self, request, trial):
        self.seeds_searched.add(request.seed)
        began = self.clock
        changes, seed, cap, rate_after = request
        if rate_after:
            cap = min(cap, max(rate_after, 4.2 * self.cycle_steps / self.rate(changes)))
        result = self.run(changes, seed, cap)
        self._training.append((self.clock, request, result))
        self.clock = began
        self.most_at_once = max(self.most_at_once, len(self._training))

    def wait(self):
        self._training.sort(key=lambda run: run[0])
        end, request, result = self._training.pop(0)
        self.clock = max(self.clock, end)
        return [(request, result)]

    def evaluate(self, runs, evaluation):
        self.clock += OVERHEAD * len(runs)
        return [0.3 if self._collapses(runs[0].changes) else 1.0] * 10

    def confirm(self, plan, counts, within):
        self.compares_rates = plan.ignores_goal
        deadline, sides = self.clock + within, [list(side) for side in self.confirmed]
        for number, seed in enumerate(confirmation.seeds(plan, counts.challengers)):
            for side, changes in enumerate(({}, plan.changes, plan.fast)):
                if (changes or not side) and len(sides[side]) <= number < counts[bool(side)]:
                    cap = min(plan.seconds or self.budget, max(0.1, deadline - self.clock - 5))
                    sides[side].append(self.run(changes, seed, cap))
                    if self.clock >= deadline - 5:
                        return False
        self.clock += OVERHEAD * (sum(map(len, sides)) - sum(map(len, self.confirmed)))
        self.confirmed = sides
        return True

    def speedup(self, rival=1):
        sides = [self.confirmed[side] for side in (0, rival)]
        if self.compares_rates:
            return stats.ratio_in_blocks(*([run.rate for run in side] for side in reversed(sides)))
        return stats.ratio_of_all_pairs(
            *(
                stats.Sample(np.array([r.seconds for r in side]), np.array([r.outcome == "reached" for r in side]))
                for side in sides
            )
        )


def search(game, limit, study=None, within=SPACE):
    study = study or optuna.create_study(sampler=race.sampler(0))
    return Search(SearchHistory(game, study), within, limit, 30, None)


def random_search(game, limit, seed, seeds=1):
    """With no capping: each candidate runs to its goal or its budget."""
    generator, best = random.Random(seed), (math.inf, {})
    while True:
        changes = SPACE.changes(
            {name: generator.choice(levels) for name, levels in (SPACE.system | SPACE.hyperparameters).items()}
        )
        results = [game.run(changes, number, math.inf) for number in range(seeds)]
        if game.clock > limit:
            return best[1]
        best = min(
            best, (sum(r.seconds * (1 + (r.outcome != "reached")) for r in results), changes), key=lambda p: p[0]
        )
