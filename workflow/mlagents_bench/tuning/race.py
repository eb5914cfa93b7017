"""The race to the goal. Optuna proposes candidates, and each meets the leader on the leader's seeds.

A run is stopped once its candidate is too far behind to lead: the adaptive capping of SMAC and irace.
"""

import math
import statistics
from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import TrialState

from mlagents_bench.tuning.log import Ask, Entry, Log, seed
from mlagents_bench.tuning.space import BATCH, BATCHES, LAMBDA, NORMALIZE, RATE, STEPS_PER_UPDATE, UNITS, Changes, Space

MOST_SEEDS = 8
TRIALS_PER_SEED = 8  # the leader is tried on one more seed after so many, in case it was lucky
SLACK = 0.25  # about one run's spread, as a share of the leader's mean
MISS = 2  # a miss counts as so many times its seconds
MOST_REPEATS = 30  # of candidates that were tried before, in a row: then the space is used up
RANDOM_TRIALS = 10
LEARNING_ALONE = ("graphics", "torch_threads")  # so their rate settles them
# Textbook changes, in rungs. The sampler knows nothing yet, so each is first tried on whichever candidate then leads,
# and again if it takes the lead.
OPENINGS = [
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
    return optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True)


class Race:
    def __init__(
        self, log: Log, space: Space, shortlist: list[Changes], longest: float, holds_up: Callable[[list[Entry]], bool]
    ) -> None:
        """`longest` bounds any run's seconds."""
        self._log, self._space, self._shortlist, self._longest, self._holds_up = (
            log,
            space,
            shortlist,
            longest,
            holds_up,
        )
        fastest = shortlist[0] if shortlist else {}
        self._settled = {name: fastest[name] for name in LEARNING_ALONE if name in fastest}
        in_play = {"areas", *space.asked, *(name for changes in shortlist for name in changes)} - set(LEARNING_ALONE)
        self._ladders = {name: levels for name, levels in space.outside.items() if name in in_play} | space.inside
        self._until: Callable[[], float] = lambda: math.inf

    def times(self, changes: Changes) -> list[float]:
        """On the race's seeds, as far as it has run them."""
        found = (self._log.find(changes, seed(number)) for number in range(MOST_SEEDS))
        results = [entry.result for entry in found if entry]
        return [one.seconds if one.outcome == "reached" else MISS * (one.seconds or self._longest) for one in results]

    @property
    def leader(self) -> Changes | None:
        return next(reversed(self._log.get("leaders", [])), None)

    def run(self, until: Callable[[], float]) -> None:
        self._until, study, repeats = until, self._log.study, 0
        if not self._log.get("started"):
            self._start()
        waiting = [optuna.Trial(study, trial._trial_id) for trial in study.get_trials(states=[TrialState.RUNNING])]
        while repeats < MOST_REPEATS and self._has_time():
            trials = waiting or [self._ask() for _ in range(self._log.arena.width)]
            field, waiting, runs = [self._candidate(trial) for trial in trials], [], len(self._log.entries)
            if not self._challenge(field):
                return  # those trials wait for a command with more time
            for trial, changes in zip(trials, field, strict=True):
                study.tell(trial, self._score(changes))
            repeats = repeats + 1 if len(self._log.entries) == runs else 0
            if not repeats and any((trial.number + 1) % TRIALS_PER_SEED == 0 for trial in trials):
                self._test_the_leader()

    def _distribution(self, name: str) -> IntDistribution | CategoricalDistribution:
        """Of the rungs above the baseline's level."""
        levels = self._ladders[name]
        rungs = [number - levels.index(self._space.base[name]) for number in range(len(levels))]
        in_order = all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)
        return IntDistribution(rungs[0], rungs[-1]) if in_order else CategoricalDistribution(rungs)

    def _rungs(self, changes: Changes, moves: dict[str, int]) -> dict[str, int]:
        tried = (trial.params for trial in self._log.study.trials if trial.user_attrs.get("changes") == changes)
        known, rungs = next(tried, {}), {}
        for name, levels in self._ladders.items():
            base = levels.index(self._space.base[name])
            at = base + known[name] if name in known else levels.index(changes.get(name, levels[base]))
            rungs[name] = min(max(at + moves.get(name, 0), 0), len(levels) - 1) - base
        return rungs

    def _ask(self) -> optuna.Trial:
        study, at = self._log.study, self._log.get("openings", 0)
        last = study.trials[-1].user_attrs
        at -= "opening" in last and self._has_just_led(last)
        if at < len(OPENINGS) and not study.get_trials(states=[TrialState.WAITING]):
            start = self.leader or next(iter(self._shortlist), {})
            study.enqueue_trial(self._rungs(start, OPENINGS[at]), user_attrs={"opening": start})
            self._log.note(openings=at + 1)
        return study.ask()

    def _has_just_led(self, trial: dict[str, Any]) -> bool:
        return bool(trial["opening"] != self.leader == trial.get("changes", ...))

    def _start(self) -> None:
        for changes in [*self._shortlist, {}]:
            self._log.study.enqueue_trial(self._rungs(changes, {}), skip_if_exists=True)
        reached = any(entry.result.outcome == "reached" for entry in self._log.of({}) if entry.seed == seed(0))
        self._log.note(started=True)
        if reached:
            self._lead({})

    def _candidate(self, trial: optuna.Trial) -> Changes:
        levels: dict[str, Any] = dict(self._settled)
        for name, ladder in self._ladders.items():
            if isinstance(kind := self._distribution(name), IntDistribution):
                rung = trial.suggest_int(name, kind.low, kind.high)
            else:
                rung = int(trial.suggest_categorical(name, kind.choices))  # type: ignore[arg-type]
            levels[name] = ladder[ladder.index(self._space.base[name]) + rung]
        trial.set_user_attr("changes", changes := self._space.changes(levels))
        return changes

    def _has_time(self) -> bool:
        usual = self._longest if self.leader is None else statistics.fmean(self.times(self.leader))
        return self._log.spent + min(usual, self._longest) + self._log.overhead <= self._until()

    def _cap(self, changes: Changes, number: int) -> float:
        """Its runs so far may take as long as the leader's do, and while more are to come, a little longer."""
        if self.leader is None:
            return self._longest
        theirs = self.times(self.leader)
        allowed = min(sum(theirs), statistics.fmean(theirs) * (number + 1 + SLACK * math.sqrt(number + 1)))
        left = allowed - sum(self.times(changes)[:number])
        return min(left, self._longest) if left >= min(theirs) / 2 else 0.0

    def _challenge(self, field: list[Changes]) -> bool:
        """False if the time ran out first."""
        field = [changes for changes in field if changes != self.leader and changes not in self._log.get("unsound", [])]
        for number in range(1 if self.leader is None else len(self.times(self.leader))):
            asks = [Ask(changes, seed(number), cap) for changes in field if (cap := self._cap(changes, number))]
            if any(not self._log.find(ask.changes, ask.seed) for ask in asks) and not self._has_time():
                return False
            field = [entry.changes for entry in self._log.train(asks) if entry.result.outcome == "reached"]
        for changes in sorted(field, key=self._mean):
            if self.leader is not None and self._mean(changes) >= self._mean(self.leader):
                break
            if self._holds_up([entry for entry in self._log.of(changes) if entry.result.outcome == "reached"]):
                self._lead(changes)
                self._test_the_leader()
                break
            self._log.note(unsound=[*self._log.get("unsound", []), changes])
        return True

    def _mean(self, changes: Changes) -> float:
        return statistics.fmean(self.times(changes))

    def _lead(self, changes: Changes) -> None:
        self._log.note(leaders=[*self._log.get("leaders", []), changes])
        self._note_progress()

    def _note_progress(self) -> None:
        assert self.leader is not None
        self._log.note(progress=[*self._log.get("progress", []), [self._log.spent, self._mean(self.leader)]])

    def _test_the_leader(self) -> None:
        """It was chosen for its times so far, so they flatter it. If it falls back, earlier leaders meet it again."""
        if (leader := self.leader) is None or (number := len(self.times(leader))) >= MOST_SEEDS or not self._has_time():
            return
        self._log.train([Ask(leader, seed(number), min(self._longest, MISS * max(self.times(leader))))])
        self._note_progress()
        earlier = [changes for changes in self._log.get("leaders") if self._mean(changes) < self._mean(leader)]
        self._challenge(sorted(earlier, key=self._mean)[:1])

    def _score(self, changes: Changes) -> float:
        """For the sampler: the logarithm of its typical time. A stopped run's time is only known to be longer."""
        entries = [entry for number in range(MOST_SEEDS) if (entry := self._log.find(changes, seed(number)))]
        times = [entry.result.seconds for entry in entries if entry.result.outcome == "reached"]
        last = entries[-1].result if entries else None
        if not last or last.outcome == "failed" or changes in self._log.get("unsound", []):
            return math.log(100 * self._longest)
        if last.outcome != "reached" and times:
            times.append((1 + SLACK) * max(last.seconds, statistics.fmean(times)))
        elif last.outcome != "reached":  # curves flatten, so the rest of the way takes longer than its share
            times.append(last.seconds / self._share_of_the_way(last.last_value) ** 2)
        return statistics.fmean(map(math.log, times))

    def _share_of_the_way(self, value: float | None) -> float:
        goal = self._log.arena.goal
        first = next((e.result.first_value for e in self._log.entries if e.result.first_value is not None), None)
        if value is None or first is None or goal is None or goal <= first:
            return 0.2
        return min(max((value - first) / (goal - first), 0.2), 0.95)
