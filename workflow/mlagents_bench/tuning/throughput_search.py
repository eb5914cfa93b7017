"""Searches the system settings (areas, players, graphics and threads) for the most steps per second, in short runs.

A rate counts only if it spans several whole update cycles, so a run that turns out too short is repeated for longer.
"""

import math
import statistics
from functools import partial
from typing import Any

from mlagents_bench.analysis.search_verdict import MIN_SPEEDUP
from mlagents_bench.store.search_state import Changes, TrialRun
from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.space import SearchSpace
from mlagents_bench.tuning.trials import TrialRequest, nth_seed

SEEDS = [nth_seed(900 + number) for number in range(5)]  # The offset avoids the race's seeds.
# More agents make each update's data older and more alike, which can cost steps. So with a goal, n times the agents
# must give n ** 0.2 times the rate: 1.32 times for four times the agents.
COST_OF_AGENTS = 0.2
SHORTLIST_LENGTH = 3
TIMERS_SHORTENED_BY = {
    "graphics": ("environment_seconds",),
    "areas": ("environment_seconds", "inference_seconds"),
    "envs": ("environment_seconds",),
    "torch_threads": ("update_seconds",),
    "threaded": ("update_seconds",),
}


class ThroughputSearch:
    """Measures and compares rates, in runs of at least `run_seconds`. It starts none that would pass `deadline`."""

    def __init__(self, history: SearchHistory, space: SearchSpace, run_seconds: float, deadline: float) -> None:
        self._history = history
        self._space = space
        self._run_seconds = run_seconds
        self._deadline = deadline

    def measure(self, changes: Changes, seconds: float, seed: int = SEEDS[0]) -> TrialRun | None:
        """Trains a candidate for `seconds`. Retries with more time until the run has enough update cycles.

        Returns None if it has no rate by the deadline, if it fails, or if the study's goal or budget ends it first.
        """
        history = self._history
        run = history.find(changes, seed)
        while run is None or (run.result.outcome == "stopped" and not run.result.steady_rate):
            if run:  # The warm-up counts as one more cycle.
                seconds = max(seconds, run.result.seconds) * max(2, (LEAST_CYCLES + 1) / (run.result.cycles + 1))
            if history.spent + seconds + history.overhead > self._deadline:
                return None
            if run:
                history.forget(run)
            (run,) = history.train([TrialRequest(changes, seed, seconds)])
        return run if run.result.steady_rate else None

    def seconds_for_a_rate(self, changes: Changes) -> float:
        """Returns how long a candidate must run for a rate, judged by its runs so far."""
        cycles = 1 + LEAST_CYCLES + 2  # the warm-up, the cycles that a rate needs, and two to spare
        needed = []
        for result in (run.result for run in self._history.runs_of(changes) if run.result.steady_rate):
            stepping = min(result.seconds, result.steps / result.rate)
            start_up = result.seconds - stepping
            needed.append(start_up + stepping * min(1, cycles / (result.cycles + 1)))
        return max(self._run_seconds, min(needed, default=0))

    def shortlist(self) -> list[Changes]:
        """Changes one factor at a time while the rate rises (coordinate ascent).

        Returns the last few candidates that it accepted, the fastest first.
        """
        best = self.measure({}, self._run_seconds)
        if best is None:
            return []
        moves: list[TrialRun] = []
        factors = list(self._space.system)
        while factors:
            factor = max(factors, key=partial(self._share_affected, run=best))
            factors.remove(factor)
            if self._share_affected(factor, best) >= MIN_SPEEDUP - 1:
                moves += self._line_search(factor, best)
                best = moves[-1] if moves else best
        return [run.changes for run in reversed(moves[-SHORTLIST_LENGTH:])]

    def _share_affected(self, factor: str, run: TrialRun) -> float:
        """Returns the share of the run's time that the factor could shorten. The largest share is tried first."""
        if factor == "graphics":  # Turning them off has no drawback, so it comes before all else.
            return math.inf
        if factor in self._space.user_listed or not run.result.shares:
            return 1.0
        return sum(run.result.shares[timer] for timer in TIMERS_SHORTENED_BY[factor])

    def _line_search(self, factor: str, start: TrialRun) -> list[TrialRun]:
        """Walks along one factor's grid for as long as each step pays, and returns the runs of those steps."""
        best, moves = start, []
        for direction in self._directions(factor):
            for level in direction:
                changes = self._space.changes(start.changes | {factor: level})
                run = self.measure(changes, self.seconds_for_a_rate(best.changes))
                if not (run and self._pays(run, best)):
                    break
                best = run
                moves.append(run)
            if moves and factor not in self._space.user_listed:
                break
        return moves

    def _directions(self, factor: str) -> list[list[Any]]:
        """Returns the sequences of levels to walk along: upwards from the baseline's level, and then downwards."""
        grid = self._space.system[factor]
        if factor in self._space.user_listed:
            return [[level] for level in grid]  # Try every listed level, even after one that does not pay.
        origin = grid.index(self._space.baseline[factor])
        stride = 2 if factor == "areas" else 1  # Its grid is long, and the race can fill the gaps.
        return [grid[origin::stride][1:], grid[origin::-stride][1:]]

    def _pays(self, run: TrialRun, best: TrialRun) -> bool:
        needed = MIN_SPEEDUP
        if self._history.runner.goal is not None:
            needed = max(needed, (self._agents(run) / self._agents(best)) ** COST_OF_AGENTS)
        return run.result.rate >= needed * best.result.rate

    def _agents(self, run: TrialRun) -> float:
        levels = self._space.baseline | run.changes
        return float(levels.get("areas", 1) * levels.get("envs", 1))

    def unmeasured(self, start: Changes) -> list[Changes]:
        """Returns one candidate for each user-listed level that has no rate yet. Each is `start` with that level."""
        space = self._space
        measured = [space.baseline | run.changes for run in self._history.state.runs if run.result.steady_rate]
        return [
            space.changes(start | {factor: level})
            for factor in space.user_listed
            for level in reversed(space.system.get(factor, []))
            if level != space.baseline[factor] and all(levels[factor] != level for levels in measured)
        ]

    def fastest(self, candidates: list[Changes]) -> Changes:
        """Gives the baseline and the candidates more short runs, and returns the one with the highest median rate."""
        history, field = self._history, [{}, *candidates]
        for number, seed in enumerate(SEEDS[1:] if candidates else [], 1):
            requests = [TrialRequest(changes, seed, self.seconds_for_a_rate(changes)) for changes in field]
            block_seconds = sum(request.cap + history.overhead for request in requests)
            if not history.find({}, seed) and history.spent + block_seconds > self._deadline:
                break
            first = number % len(requests)  # The order rotates, since the machine's speed drifts.
            history.train([*requests[first:], *requests[:first]])
        best = max(field, key=self._median_rate)
        return best if self._median_rate(best) >= MIN_SPEEDUP * self._median_rate({}) else {}

    def _median_rate(self, changes: Changes) -> float:
        runs = self._history.runs_of(changes)
        return statistics.median(
            [run.result.rate for run in runs if run.seed in SEEDS and run.result.steady_rate] or [0]
        )

    def accelerator_gain(self, changes: Changes) -> float | None:
        """Returns mlagents-fast's rate over the stock trainer's: 0 if it fails, and None if either has no rate."""
        seconds, accelerated = self.seconds_for_a_rate(changes), with_accelerator(changes)
        fast = self.measure(accelerated, seconds, SEEDS[-1])
        if any(run.result.outcome == "failed" for run in self._history.runs_of(accelerated)):
            return 0.0
        stock = self.measure(changes, seconds, SEEDS[-1]) if fast else None
        return fast.result.rate / stock.result.rate if fast and stock else None


def with_accelerator(changes: Changes) -> Changes:
    """Returns the same candidate, trained by mlagents-fast."""
    return dict(sorted((changes | {"accelerate": True}).items()))
