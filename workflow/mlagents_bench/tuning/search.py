"""A search from start to end.

1. Measure the baseline, to learn what a run costs.
2. Shortlist the system settings that give the most steps per second (throughput_search.py).
3. With a goal, race hyperparameters for the shortest time to it (race.py). With none, pick the highest rate.
4. Try the winner briefly with mlagents-fast.
5. Test the winner against the baseline on held-out seeds (confirmation.py). Only this step is evidence, since the
   times that chose the winner are optimistic (selection bias).
"""

import math
import statistics
from functools import partial
from typing import Any

from mlagents_bench.analysis.search_verdict import MIN_SPEEDUP
from mlagents_bench.errors import Stop
from mlagents_bench.store.search_state import Changes, ConfirmationPlan, Shortage, TrialRun
from mlagents_bench.tuning import confirmation, screening, throughput_search, time_budget
from mlagents_bench.tuning.confirmation import RunCosts
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.race import Race
from mlagents_bench.tuning.space import SearchSpace
from mlagents_bench.tuning.throughput_search import ThroughputSearch
from mlagents_bench.tuning.time_budget import TooShortError
from mlagents_bench.tuning.trials import SeedCounts, TrialRequest, nth_seed
from mlagents_bench.wording import duration, time_option

WORTH_RETRYING = 1.25  # The cutoff must have grown by this factor to repeat a run that it stopped.
CONFIGURATIONS = 3  # in a confirmation: the baseline, and the winner with each of the two trainers


class Search:
    """Runs the steps above. It continues from whatever its history holds, and reuses finished runs."""

    def __init__(
        self,
        history: SearchHistory,
        space: SearchSpace,
        total_time: float,
        max_seeds: int,
        evaluation: dict[str, Any] | None,
    ) -> None:
        """`total_time` is --time in seconds. `max_seeds` and `evaluation` are the study's own."""
        self.history = history
        self.accelerator_gain: float | None = None  # mlagents-fast's rate over the stock trainer's, once it is measured
        self._state = history.state
        self.space = space
        self._total_time = total_time
        self._max_seeds = max_seeds
        self._evaluation = evaluation
        self._has_goal = history.runner.goal is not None
        self._cutoff = time_budget.CUTOFF_SHARE * total_time
        self._rate_run_seconds = max(time_budget.SHORTEST_RUN_SECONDS, time_budget.RATE_RUN_SHARE * total_time)

    def run(self) -> tuple[ConfirmationPlan, SeedCounts]:
        """Returns the confirmation's plan and its completed seeds. Raises `TooShortError` if it cannot confirm."""
        state = self._state
        if state.confirmation is None or self._has_time_to_search_again(state.confirmation):
            state.confirmation = None
            state.blocks = state.challenger_seeds = 0
            self._measure_baseline()
            winner, seconds = self._search_for_goal() if self._has_goal else self._search_for_rate()
            state.confirmation = self._plan_confirmation(winner, seconds)
            state.confirmation_start = self.history.spent
            self.history.save()
        return state.confirmation, confirmation.run_confirmation(self.history, state.confirmation, self._max_seeds)

    def _has_time_to_search_again(self, earlier: ConfirmationPlan) -> bool:
        """Says whether --time has grown by enough for a whole new confirmation."""
        time_left = self._total_time - self.history.spent
        return self._total_time > earlier.total_time and time_left > confirmation.MAX_BLOCKS * earlier.block_seconds

    def _measure_baseline(self) -> None:
        """Trains the baseline briefly, to find out at once if it fails, or if --time is hopelessly short."""
        self._train_baseline(throughput_search.SEEDS[0], self._rate_run_seconds)
        if self._cutoff < time_budget.SHORTEST_RUN_SECONDS + self.history.overhead:
            raise self._too_short("time-too-short")

    def _search_for_rate(self) -> tuple[Changes, float]:
        """Returns the candidate with the most steps per second, and the seconds that a run needs to have a rate."""
        if not self._throughput(self._total_time / confirmation.MIN_BLOCKS_FOR_RATES).measure(
            {}, self._rate_run_seconds
        ):
            if self.history.runs_of({})[-1].result.outcome == "stopped":
                raise self._too_short("time-too-short-for-a-rate")
            raise TooShortError(Shortage("study-budget-too-short-for-a-rate"))
        search = self._throughput(self._search_deadline())
        winner = search.fastest(search.shortlist())
        return winner, max(search.seconds_for_a_rate({}), search.seconds_for_a_rate(winner))

    def _search_for_goal(self) -> tuple[Changes, float]:
        """Returns the candidate that reaches the goal soonest, and the seconds that it typically takes."""
        history, state = self.history, self._state
        self._train_baseline_to_goal()
        deadline = self._search_deadline()
        if state.shortlist is None:
            search = self._throughput(min(deadline, history.spent + time_budget.THROUGHPUT_SHARE * self._total_time))
            shortlist = search.shortlist()
            state.shortlist = shortlist + search.unmeasured(shortlist[0] if shortlist else {})
        race = Race(history, self.space, state.shortlist, self._cutoff, partial(screening.models_play_well, history))
        race.run(deadline)
        if race.incumbent is not None:
            return race.incumbent, race.score(race.incumbent)
        if any(run.result.outcome == "stopped" and run.seed == nth_seed(0) for run in state.runs):
            raise self._too_short("time-too-short-for-the-goal")
        raise TooShortError(Shortage("study-budget-too-short-for-the-goal"))

    def _train_baseline_to_goal(self) -> None:
        """Trains the baseline to the goal. Later candidates' times and returns are compared with this run."""
        history = self.history
        run = self._train_baseline(nth_seed(0), self._cutoff)
        # An earlier command with a shorter --time may have cut this run off. If so, it is trained again.
        if run.result.outcome == "stopped" and self._cutoff > WORTH_RETRYING * run.result.seconds:
            history.forget(run)
            run = self._train_baseline(nth_seed(0), self._cutoff)
        if screening.gate_for(history):
            seconds = time_budget.EVALUATION_SHARE * self._total_time
            self._state.evaluation = screening.evaluation_settings(self._evaluation, run, seconds)
            if run.result.outcome == "reached" and not screening.episode_returns(history, [run]):
                raise Stop(f"The baseline's model could not be evaluated. Logs: {run.result.path}")
        if self._time_for_full_runs() > self._total_time:
            print(
                f"Note: {duration(self._total_time)} may be too short for whole runs of the baseline. "
                "A gain then gets only a lower bound. "
                f"The same command with {time_option(self._suggested_time())} continues from here.",
                flush=True,
            )

    def _train_baseline(self, seed: int, cap: float) -> TrialRun:
        (run,) = self.history.train([TrialRequest({}, seed, cap)])
        if run.result.outcome == "failed":
            self.history.forget(run)
            raise Stop(f"The baseline failed: {run.result.reason}. Logs: {run.result.path}")
        return run

    def _plan_confirmation(self, winner: Changes, winner_seconds: float) -> ConfirmationPlan:
        """Chooses the challengers. mlagents-fast is one, unless a short trial shows that it gains nothing."""
        fast = None
        if self.space.can_accelerate:
            search = self._throughput(self.history.spent + time_budget.ACCELERATOR_SHARE * self._total_time)
            self.accelerator_gain = search.accelerator_gain(winner)
            if self.accelerator_gain is None or self.accelerator_gain >= MIN_SPEEDUP:
                fast = throughput_search.with_accelerator(winner)
        costs = RunCosts(self._baseline_seconds(), winner_seconds, self._budget_seconds(), self._run_overhead())
        time_left = self._total_time - self.history.spent - time_budget.REPORT_SECONDS
        plan = confirmation.plan_confirmation(winner, fast, costs, self._has_goal, time_left, self._total_time)
        if not plan and fast:  # If there is time for only one challenger, it should be the faster one.
            plan = confirmation.plan_confirmation({}, fast, costs, self._has_goal, time_left, self._total_time)
        if not plan:
            raise self._too_short("no-time-to-confirm")
        plan.evaluation = self._state.evaluation or self._evaluation
        plan.fast_gain = self.accelerator_gain
        plan.stock_left_out = bool(winner and not plan.changes)
        return plan

    def _throughput(self, deadline: float) -> ThroughputSearch:
        return ThroughputSearch(self.history, self.space, self._rate_run_seconds, deadline)

    def _search_deadline(self) -> float:
        """Returns when the search must end. A cheap game needs less than the confirmation's full share."""
        block_seconds = CONFIGURATIONS * (self._baseline_seconds() + self._run_overhead())
        reserved = min(time_budget.CONFIRMATION_SHARE * self._total_time, confirmation.MAX_BLOCKS * block_seconds)
        if self.space.can_accelerate:
            reserved += time_budget.ACCELERATOR_SHARE * self._total_time
        return self._total_time - reserved - time_budget.REPORT_SECONDS

    def _budget_seconds(self) -> float:
        """Returns the seconds that the study's budget gives the baseline, at the rate of its longest run so far."""
        longest = max(self.history.runs_of({}), key=lambda run: run.result.steps)
        return self.history.runner.budget_seconds(longest.result.rate)

    def _baseline_seconds(self) -> float:
        """Returns the baseline's mean time to the goal. If a run was stopped, returns the time for the full budget."""
        results = [run.result for run in self.history.runs_of({}) if run.seed not in throughput_search.SEEDS]
        if results and all(result.outcome != "stopped" for result in results):
            return statistics.fmean(result.seconds for result in results)
        return self._budget_seconds()

    def _run_overhead(self) -> float:
        """Returns the seconds that a run of the confirmation takes outside its clock, with its evaluation."""
        if not (self._state.evaluation or self._evaluation):
            return self.history.overhead
        return self.history.overhead + statistics.median(self._state.evaluation_seconds or [self.history.overhead])

    def _time_for_full_runs(self) -> float:
        """Returns a --time that lets the confirmation finish four seeds, even if the winner is no faster."""
        block_seconds = 2 * (self._baseline_seconds() + self._run_overhead())
        return confirmation.MIN_BLOCKS_FOR_TIMES * block_seconds / time_budget.CONFIRMATION_SHARE

    def _suggested_time(self) -> float:
        needed = self._time_for_full_runs()
        return max(2 * self._total_time, needed if math.isfinite(needed) else 0)

    def _too_short(self, code: str) -> TooShortError:
        return TooShortError(Shortage(code, self._baseline_seconds(), self._suggested_time()))
