"""Simulated suites whose true speed-up is known, for the coverage of the mean over studies."""

import numpy as np

from mlagents_bench.analysis import stratified
from mlagents_bench.analysis.stats import Sample

# Log times with a standard deviation of about 1. `skewed` has a long right tail even on the log scale.
SHAPES = {
    "lognormal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.gumbel(size=size) / 1.28,
}
# Where the budget lies, as the range of the share of the baseline's runs that miss it.
MISSES = {"none": (0, 0), "few": (0, 0.3), "many": (0.2, 0.99)}
POPULATION = 40_000


def _sample(log_times, log_budget):
    return Sample(np.exp(np.minimum(log_times, log_budget)), log_times < log_budget)


class Task:
    """Two configurations with unequal spreads. The challenger is from 0.7 to 5 times as fast."""

    def __init__(self, random, shape, misses):
        self._random, self._shape = random, SHAPES[shape]
        self._spreads = random.uniform(0.1, 0.8, 2)
        self._gain = random.uniform(np.log(0.7), np.log(5))
        baseline, challenger = self._log_times(POPULATION)
        share = random.uniform(*MISSES[misses])
        self._budget = np.quantile(baseline, 1 - share) if share else np.inf
        self.true = np.median(baseline - challenger)
        self.true_capped = np.median(np.minimum(baseline, self._budget) - np.minimum(challenger, self._budget))

    def _log_times(self, seeds):
        baseline, challenger = (spread * self._shape(self._random, seeds) for spread in self._spreads)
        return baseline, challenger - self._gain

    def runs(self, seeds):
        return [_sample(log_times, self._budget) for log_times in self._log_times(seeds)]


def coverage(tasks, seeds, shape, misses, suites, repeats, seed=0):
    """Returns how often the confidence bounds held the true speed-up, and the capped interval the capped one."""
    random = np.random.default_rng([seed, tasks, seeds])
    held = []
    for _ in range(suites):
        suite = [Task(random, shape, misses) for _ in range(tasks)]
        true, capped = np.exp(np.mean([(task.true, task.true_capped) for task in suite], axis=0))
        for _ in range(repeats):
            mean = stratified.geometric_mean([stratified.of_all_pairs(*task.runs(seeds)) for task in suite])
            held.append((mean.low <= true <= mean.high, mean.capped.low <= capped <= mean.capped.high))
    return np.mean(held, axis=0)
