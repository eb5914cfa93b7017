"""The race to the goal. Optuna proposes challengers, and each meets the incumbent on the incumbent's seeds.

This is the intensification of ParamILS and SMAC, with adaptive capping: a run is stopped once its candidate is too far
behind to win. Every candidate is scored by one rule, the geometric mean of its penalised times (`Race.times`).
"""

import math
import statistics
from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState

from mlagents_bench.tuning.log import Ask, Entry, Log, Result, seed
from mlagents_bench.tuning.space import BATCH, BATCHES, LAMBDA, NORMALIZE, RATE, STEPS_PER_UPDATE, UNITS, Changes, Space

MOST_SEEDS = 8
TRIALS_PER_SEED = 8  # the incumbent runs one more seed after so many trials, in case it was lucky
SLACK = 0.25  # how far a challenger may lag after its first seed, in log time: half the spread of recorded runs
TIMEOUT_PENALTY = 2  # a run that does not reach the goal counts as twice the time that it was allowed (PAR2)
MOST_REPEATS = 30  # of candidates that were tried before, in a row: then the space is used up
RANDOM_TRIALS = 10
SETTLED_BY_RATE = ("graphics", "torch_threads")  # they do not change what is learnt
# Textbook changes, in rungs. The sampler knows nothing yet, so each is first tried on the incumbent, and again if it
# makes a new incumbent.
INITIAL_DESIGN = [
    {BATCH: 2, RATE: 1},  # the square-root rule for the learning rate
    {RATE: 2},
    {NORMALIZE: 1},
    {"areas": 1},
    {BATCHES: -1, STEPS_PER_UPDATE: 2},  # PPO's fresher data, and SAC's fewer updates
    {LAMBDA: -2},
    {BATCH: -2},
    {UNITS: -1},
]


def sampler(seed: int) -> optuna.samplers.BaseSampler:
    """The constant liar keeps trials that run side by side from being proposed alike."""
    return optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True, constant_liar=True)


def rescored(log: Log) -> optuna.Study:
    """A copy of the search's trials in memory, each with its score over all the seeds that it has run by now.

    Optuna never changes a finished trial's value, so in its storage a candidate keeps the score of its first seeds.
    """
    study, scores = optuna.create_study(direction="minimize"), log.get("scores", {})
    for trial in log.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.RUNNING]):
        value = scores.get(str(trial.number), trial.value)
        study.add_trial(
            optuna.trial.create_trial(
                state=trial.state, value=value, params=trial.params, distributions=trial.distributions
            )
        )
    return study


class Race:
    def __init__(
        self, log: Log, space: Space, first: list[Changes], cutoff: float, plays_well: Callable[[list[Entry]], bool]
    ) -> None:
        """`first` are the candidates to start with, the most promising first. No run takes over `cutoff` seconds.

        `plays_well` says whether the models of those runs are good enough for their candidate to become the incumbent.
        """
        self._log, self._space, self._first, self._cutoff, self._plays_well = log, space, first, cutoff, plays_well
        fastest = first[0] if first else {}
        self._settled = {name: fastest[name] for name in SETTLED_BY_RATE if name in fastest}
        in_play = {"areas", *space.asked, *(name for changes in first for name in changes)} - set(SETTLED_BY_RATE)
        self._ladders = {name: levels for name, levels in space.outside.items() if name in in_play} | space.inside
        self._distributions = {name: self._distribution(name) for name in self._ladders}
        self._until: Callable[[], float] = lambda: math.inf

    @property
    def incumbent(self) -> Changes | None:
        return next(reversed(self._log.get("leaders", [])), None)

    def times(self, changes: Changes) -> list[float]:
        """A candidate's penalised times on the race's seeds, as far as it has run them."""
        return [self._penalised(result) for result in self._results(changes)]

    def score(self, changes: Changes) -> float:
        """The mean logarithm of its penalised times. A candidate whose models play badly counts as a miss."""
        times = self.times(changes)
        if not times or changes in self._log.get("unsound", []):
            times = [TIMEOUT_PENALTY * self._cutoff]
        return statistics.fmean(map(math.log, times))

    def _results(self, changes: Changes) -> list[Result]:
        by_seed = {entry.seed: entry.result for entry in self._log.of(changes)}
        return [by_seed[seed(number)] for number in range(MOST_SEEDS) if seed(number) in by_seed]

    def _penalised(self, result: Result) -> float:
        """A run that fails or spends the study's budget would never reach the goal, however early it ended."""
        if result.outcome == "reached":
            return result.seconds
        return TIMEOUT_PENALTY * (result.seconds if self._was_capped(result) else self._cutoff)

    def _was_capped(self, result: Result) -> bool:
        """Whether it was stopped for being behind, and not by the cutoff, which a run meets to within rounding."""
        return result.outcome == "stopped" and 0 < result.seconds < 0.99 * self._cutoff

    def run(self, until: Callable[[], float]) -> None:
        """`until` gives the time, on the search's clock, by which the race must have ended."""
        self._until, study, repeats = until, self._log.study, 0
        if not self._log.get("started"):
            self._start()
        waiting = [optuna.Trial(study, trial._trial_id) for trial in study.get_trials(states=[TrialState.RUNNING])]
        while repeats < MOST_REPEATS and self._has_time():
            trials = waiting or [self._ask() for _ in range(self._log.arena.width)]
            waiting, runs_before = [], len(self._log.entries)
            challengers = [self._candidate(trial) for trial in trials]
            if not self._challenge(challengers):
                break  # those trials wait for a command with more time
            for trial, changes in zip(trials, challengers, strict=True):
                study.tell(trial, self.score(changes))
            repeats = repeats + 1 if len(self._log.entries) == runs_before else 0
            if not repeats and any((trial.number + 1) % TRIALS_PER_SEED == 0 for trial in trials):
                self._intensify()
        self._revise_scores()

    def _distribution(self, name: str) -> BaseDistribution:
        """Of the rungs above the baseline's level."""
        levels = self._ladders[name]
        rungs = [number - levels.index(self._space.base[name]) for number in range(len(levels))]
        in_order = all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)
        return IntDistribution(rungs[0], rungs[-1]) if in_order else CategoricalDistribution(rungs)

    def _rungs(self, changes: Changes, moves: dict[str, int]) -> dict[str, int]:
        """Optuna's parameters for a candidate, after it has been moved by so many rungs."""
        trials = self._log.study.get_trials(deepcopy=False)
        known = next((trial.params for trial in trials if trial.user_attrs.get("changes") == changes), {})
        rungs = {}
        for name, levels in self._ladders.items():
            base = levels.index(self._space.base[name])
            at = base + known[name] if name in known else levels.index(changes.get(name, levels[base]))
            rungs[name] = min(max(at + moves.get(name, 0), 0), len(levels) - 1) - base
        return rungs

    def _start(self) -> None:
        for changes in [*self._first, {}]:
            self._log.study.enqueue_trial(self._rungs(changes, {}), skip_if_exists=True)
        self._log.note(started=True)
        if any(result.outcome == "reached" for result in self._results({})):
            self._promote({})

    def _ask(self) -> optuna.Trial:
        """The first candidates come first, then the initial design, and then the sampler's proposals."""
        study = self._log.study
        if not study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            position, last = self._log.get("openings", 0), study.get_trials(deepcopy=False)[-1].user_attrs
            if "opening" in last and last["opening"] != self.incumbent == last.get("changes", ...):
                position -= 1  # that move has just won, so it is made again
            if position < len(INITIAL_DESIGN):
                start = self.incumbent or next(iter(self._first), {})
                study.enqueue_trial(self._rungs(start, INITIAL_DESIGN[position]), user_attrs={"opening": start})
                self._log.note(openings=position + 1)
            else:
                study.enqueue_trial(self._proposal())
        return study.ask(self._distributions)

    def _proposal(self) -> dict[str, Any]:
        self._revise_scores()
        study = rescored(self._log)
        study.sampler = self._log.study.sampler
        return study.ask(self._distributions).params

    def _revise_scores(self) -> None:
        finished = self._log.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        self._log.note(scores={str(trial.number): self.score(trial.user_attrs["changes"]) for trial in finished})

    def _candidate(self, trial: optuna.Trial) -> Changes:
        levels: dict[str, Any] = dict(self._settled)
        for name, ladder in self._ladders.items():
            levels[name] = ladder[ladder.index(self._space.base[name]) + trial.params.get(name, 0)]
        changes = self._space.changes(levels)
        trial.set_user_attr("changes", changes)
        return changes

    def _has_time(self) -> bool:
        usual = self._cutoff if self.incumbent is None else math.exp(self.score(self.incumbent))
        return self._log.spent + min(usual, self._cutoff) + self._log.overhead <= self._until()

    def _cap(self, changes: Changes, number: int) -> float:
        """Adaptive capping: the seconds that a challenger may take on that seed, or 0 if it can no longer win.

        After the incumbent's last seed it must be ahead. Before that it may lag by some slack, and it is held neither
        to the incumbent's luckiest seeds nor to more than the incumbent did on the same ones.
        """
        if self.incumbent is None:
            return self._cutoff
        theirs, runs = [math.log(time) for time in self.times(self.incumbent)], number + 1
        allowed = max(sum(theirs[:runs]), runs * statistics.fmean(theirs))
        if runs < len(theirs):
            allowed += SLACK * math.sqrt(runs)
        cap = math.exp(allowed - sum(map(math.log, self.times(changes)[:number])))
        return min(cap, self._cutoff) if cap >= math.exp(min(theirs)) / 2 else 0.0

    def _challenge(self, challengers: list[Changes]) -> bool:
        """Runs them on the incumbent's seeds, and promotes the best if it beats it. False if the time ran out first."""
        left = [one for one in challengers if one != self.incumbent and one not in self._log.get("unsound", [])]
        for number in range(1 if self.incumbent is None else len(self.times(self.incumbent))):
            asks = [Ask(changes, seed(number), self._cap(changes, number)) for changes in left]
            asks = [ask for ask in asks if ask.cap]
            if any(not self._log.find(ask.changes, ask.seed) for ask in asks) and not self._has_time():
                return False
            left = [entry.changes for entry in self._log.train(asks) if not self._was_capped(entry.result)]
        for changes in sorted(left, key=self.score):
            reached = [entry for entry in self._log.of(changes) if entry.result.outcome == "reached"]
            never_reached = all(result.outcome != "reached" for result in self._results(changes))
            if never_reached or (self.incumbent is not None and self.score(changes) >= self.score(self.incumbent)):
                break
            if self._plays_well(reached):
                self._promote(changes)
                self._intensify()
                break
            self._log.note(unsound=[*self._log.get("unsound", []), changes])
        return True

    def _promote(self, changes: Changes) -> None:
        self._log.note(leaders=[*self._log.get("leaders", []), changes])
        self._note_progress(changes)

    def _note_progress(self, incumbent: Changes) -> None:
        self._log.note(progress=[*self._log.get("progress", []), [self._log.spent, math.exp(self.score(incumbent))]])

    def _intensify(self) -> None:
        """Runs the incumbent on one more seed, since the times that made it so are optimistic (selection bias).

        If its score then falls behind that of an earlier incumbent, the best of those challenges it.
        """
        incumbent = self.incumbent
        if incumbent is None or len(self.times(incumbent)) >= MOST_SEEDS or not self._has_time():
            return
        self._log.train([Ask(incumbent, seed(len(self.times(incumbent))), self._cutoff)])
        self._note_progress(incumbent)
        earlier = [changes for changes in self._log.get("leaders") if self.score(changes) < self.score(incumbent)]
        self._challenge(sorted(earlier, key=self.score)[:1])
