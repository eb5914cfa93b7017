"""A search from start to end.

1. Measure the rates of the baseline and of mlagents-fast. If that is faster, all later trials train with it.
2. Shortlist the system settings that give the most steps per second (throughput_search.py).
3. With a goal, try the adaptive learner (adaptive_trials.py), and race hyperparameters for the shortest time to the
   goal (race.py). With none, pick the highest rate.
4. Test the winners against the baseline on held-out seeds (confirmation.py). Only this step is evidence, since the
   times that chose them are optimistic (selection bias).

No step waits for a whole run of the baseline, which may take a fifth of all the time.
"""

from collections.abc import Callable
from typing import Any

from mlagents_bench.analysis.diagnosis.speed_rules import UPDATES_DOMINATE
from mlagents_bench.analysis.search_verdict import MIN_SPEEDUP
from mlagents_bench.errors import Stop
from mlagents_bench.store.search_state import Changes, ConfirmationPlan, Shortage, TrialRun
from mlagents_bench.tuning import adaptive_trials, confirmation, initial_design, screening, time_budget
from mlagents_bench.tuning.confirmation import Challenger
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.offsets import settled_by_rate
from mlagents_bench.tuning.race import Race
from mlagents_bench.tuning.run_costs import RunCosts
from mlagents_bench.tuning.space import SearchSpace
from mlagents_bench.tuning.throughput_search import ACCELERATED, ThroughputSearch
from mlagents_bench.tuning.time_budget import TooShortError
from mlagents_bench.tuning.trials import SeedCounts, nth_seed

WORTH_RETRYING = 1.25  # The cutoff must have grown by this factor to repeat a run that it stopped.


class Search:
    """Runs the steps above. It continues from whatever its history holds, and reuses finished runs.

    Attributes:
        on_improvement: Is called with the best candidate for the stock trainer and with the best of all, whenever
            the latter has changed.
        best: The best candidate so far, with its seconds to the goal if it has come there.
    """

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
        self.space = space
        self.on_improvement: Callable[[Changes, Changes], None] = lambda *_: None
        self.best: Challenger | None = None
        self._state = history.state
        self._total_time = total_time
        self._max_seeds = max_seeds
        self._evaluation = evaluation
        self._has_goal = history.runner.goal is not None
        self._cutoff = time_budget.CUTOFF_SHARE * total_time
        self._rates = ThroughputSearch(history, space, time_budget.rate_run_seconds(total_time))
        self._costs = RunCosts(history, self._rates, total_time, bool(evaluation))
        self._best_for_stock: Changes = {}
        self._adaptive: Challenger | None = None
        self._incumbent: Challenger | None = None  # of the race

    @property
    def accelerator_gain(self) -> float | None:
        """mlagents-fast's rate over the stock trainer's: 0 if it fails, and None if either has no rate."""
        return self._rates.accelerator_gain if self.space.can_accelerate else None

    def rate_of(self, changes: Changes) -> float:
        """Returns a candidate's steps per second, or 0 if no short run has measured them."""
        return self._rates.rate_of(changes)

    def run(self) -> tuple[ConfirmationPlan, SeedCounts]:
        """Returns the confirmation's plan and its completed seeds. Raises `TooShortError` if it cannot confirm."""
        state = self._state
        if state.confirmation is None or self._has_time_to_search_again(state.confirmation):
            state.confirmation = None
            state.blocks = state.challenger_seeds = 0
            self._measure_baseline()
            plan = self._search_for_goal() if self._has_goal else self._search_for_rate()
            plan.fast_gain = self.accelerator_gain
            state.confirmation, state.confirmation_start = plan, self.history.spent
            self.history.save()
        return state.confirmation, confirmation.run_confirmation(self.history, state.confirmation, self._max_seeds)

    def _has_time_to_search_again(self, earlier: ConfirmationPlan) -> bool:
        """Says whether --time has grown by enough for a whole new confirmation."""
        time_left = self._total_time - self.history.spent
        return self._total_time > earlier.total_time and time_left > earlier.least_blocks * earlier.block_seconds

    def _measure_baseline(self) -> None:
        """Measures the baseline's rate, which also shows at once if it fails, or if --time is hopelessly short."""
        share = time_budget.THROUGHPUT_SHARE / 2 if self._has_goal else 1 / confirmation.MIN_BLOCKS_FOR_RATES
        run = self._rates.train({}, cap=max(time_budget.SHORTEST_RUN_SECONDS, share * self._total_time))
        if run.result.outcome == "failed":
            self.history.forget(run)
            raise Stop(f"The baseline failed: {run.result.reason}. Logs: {run.result.path}")
        if self._cutoff < time_budget.SHORTEST_RUN_SECONDS + self.history.overhead:
            raise self._costs.too_short("time-too-short")

    def _shortlist(self, deadline: float) -> list[Changes]:
        """Returns the candidates with the most steps per second, the fastest first. The last is where they began."""
        start: Changes = {}
        if self.space.can_accelerate:
            if self._rates.rate_of({}):
                self._rates.measure(ACCELERATED, deadline)
            if self.accelerator_gain is None or self.accelerator_gain >= MIN_SPEEDUP:
                start = ACCELERATED
                self._note_best(Challenger(start))
        moves = self._rates.shortlist(start, deadline, lambda changes: self._note_best(Challenger(changes)))
        return [*moves, start]

    # With no goal.

    def _search_for_rate(self) -> ConfirmationPlan:
        if not self._rates.rate_of({}):
            if self.history.runs_of({})[-1].result.outcome == "stopped":
                raise self._costs.too_short("time-too-short-for-a-rate")
            raise TooShortError(Shortage("study-budget-too-short-for-a-rate"))
        deadline = self._costs.usual_deadline()
        winner = self._rates.fastest([changes for changes in self._shortlist(deadline) if changes], deadline)
        plan = self._plan_for_rates(winner, self._costs.budget_seconds())
        if not plan:
            raise self._costs.too_short("no-time-to-confirm")
        plan.evaluation = self._evaluation
        return plan

    def _plan_for_rates(self, winner: Changes, longest_run: float) -> ConfirmationPlan | None:
        seconds = max(self._rates.seconds_for_a_rate({}), self._rates.seconds_for_a_rate(winner))
        stock = self._for_stock_trainer(winner)
        return self._costs.planner().for_rates(stock, winner if winner != stock else None, seconds, longest_run)

    # With a goal.

    def _search_for_goal(self) -> ConfirmationPlan:
        history, state = self.history, self._state
        if not state.shortlist or not self._rates.rate_of(state.shortlist[-1]):
            first_run = self._rates.seconds_spent_on({})
            deadline = history.spent - first_run + time_budget.throughput_seconds(self._total_time, first_run)
            shortlist = self._shortlist(deadline)
            state.shortlist = [*shortlist[:-1], *self._rates.unmeasured(shortlist[0]), shortlist[-1]]
        self._race(state.shortlist)
        return self._plan_for_goal(settled_by_rate(state.shortlist[0]))

    def _race(self, shortlist: list[Changes]) -> None:
        history, fastest = self.history, shortlist[0]
        reference = settled_by_rate(fastest)  # It learns as the baseline does.
        for run in list(self._state.runs):  # An earlier command with a shorter --time may have cut these off.
            was_cut_off = run.result.outcome == "stopped" and self._cutoff > WORTH_RETRYING * run.result.seconds
            is_opening = run.changes == reference or "adaptive" in run.changes or not self._state.incumbents
            if was_cut_off and is_opening and run.seed == nth_seed(0) and self._state.cutoff < self._cutoff:
                history.forget(run)
        self._state.cutoff = self._cutoff

        first = initial_design.sample_efficient(self.space, fastest)
        openings = [*filter(None, [first]), *shortlist]
        if self._rates.update_share({}) >= UPDATES_DOMINATE:
            openings += filter(None, [initial_design.cheaper_updates(self.space, fastest)])
        race = Race(history, self.space, openings, self._cutoff, self._models_play_well)
        race.on_new_score = lambda changes, score: self._note_incumbent(Challenger(changes, score))
        if self.space.can_adapt and self.accelerator_gain != 0:
            self._try_adaptive_learner(race, [reference, fastest])
        if first and race.has_time(self._costs.deadline(self.best)):
            race.try_once(first)
        if race.has_time(self._costs.deadline(self.best), self._cutoff) or not (self.best and self.best.seconds):
            race.try_once(reference)
        race.run(lambda: self._costs.deadline(self.best))

    def _try_adaptive_learner(self, race: Race, starts: list[Changes]) -> None:
        candidates = [adaptive_trials.with_adaptive_learner(start, self.space.baseline) for start in starts]
        if candidates[0] == candidates[-1]:
            del candidates[1:]
        deadline = self.history.spent + time_budget.ADAPTIVE_SHARE * self._total_time
        if best := adaptive_trials.best_of(candidates, self.history, race, deadline, self._models_play_well):
            self._adaptive = Challenger(best, race.score(best))
            self._note_best(self._adaptive)

    def _models_play_well(self, runs: list[TrialRun]) -> bool:
        state = self._state
        if not state.evaluation:
            seconds = time_budget.EVALUATION_SHARE * self._total_time
            state.evaluation = screening.evaluation_settings(self._evaluation, runs[0], seconds)
        reference = self._costs.reference
        return runs[0].changes == reference or screening.models_play_well(self.history, runs, reference)

    def _note_incumbent(self, incumbent: Challenger) -> None:
        self._incumbent = incumbent
        self._note_best(min(filter(None, [self._adaptive, incumbent]), key=lambda one: one.seconds))

    def _note_best(self, best: Challenger) -> None:
        before, self.best = self.best, best
        progress = self._state.progress
        if best.seconds and not (progress and progress[-1][1] == best.seconds):
            progress.append([self.history.spent, best.seconds])
        if not before or before.changes != best.changes:
            if "adaptive" not in best.changes:
                self._best_for_stock = self._for_stock_trainer(best.changes)
            self.on_improvement(self._best_for_stock, best.changes)

    def _plan_for_goal(self, reference: Changes) -> ConfirmationPlan:
        """Confirms the winners' times if that is possible, and otherwise the rate of `reference`.

        That learns as the baseline does, so its gain in rate is its gain in time, and far cheaper to show.
        """
        winner = self.best if self.best and self.best.seconds else None
        stock, fast = self._challengers(winner)
        planner = self._costs.planner()
        plan = None
        if winner and winner.changes != reference:
            plan = planner.for_times(stock, fast, self._costs.baseline_seconds(), confirmation.LEAST_CAP_FACTOR)
        if not plan and self._rates.has_gained(reference):
            plan = self._plan_for_rates(reference, 2 * self._rates.seconds_for_a_rate({}))
            if plan:
                plan.ignores_goal = True
                plan.unconfirmed_seconds = winner.seconds if winner and winner.changes != reference else None
                return plan
        if not winner:
            if any(run.result.outcome == "stopped" and run.seed == nth_seed(0) for run in self._state.runs):
                raise self._costs.too_short("time-too-short-for-the-goal")
            raise TooShortError(Shortage("study-budget-too-short-for-the-goal"))
        plan = plan or planner.for_times(stock, fast, self._costs.baseline_seconds(), least_cap_factor=1)
        if not plan:
            raise self._costs.too_short("no-time-to-confirm")
        plan.evaluation = self._state.evaluation or self._evaluation
        return plan

    def _challengers(self, winner: Challenger | None) -> tuple[Challenger | None, Challenger | None]:
        """Returns the winner for the baseline's own trainer, and that for mlagents-fast. Either may be missing."""
        if not self.space.can_accelerate:
            return winner if winner and winner.changes else None, None
        stock = None
        if self._incumbent and (changes := self._for_stock_trainer(self._incumbent.changes)):
            stock = Challenger(changes, self._incumbent.seconds * self._costs.gain_of_trainer(self._incumbent.changes))
        return stock, winner if winner and winner.changes.keys() & {"accelerate", "adaptive"} else None

    def _for_stock_trainer(self, changes: Changes) -> Changes:
        """Returns a candidate without mlagents-fast. `threaded` goes too, since it means something else there."""
        if "accelerate" not in changes:
            return changes
        return {name: level for name, level in changes.items() if name not in ("accelerate", "threaded")}
