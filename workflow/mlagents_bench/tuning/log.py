"""What a search has run, and how long it has taken. All of it lies in Optuna's storage, so a search can go on."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, Protocol

import optuna

from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.tuning.space import Changes

FIRST_SEED, SEED_SPACING = 1_001_000, 1000  # apart from the seeds of ordinary studies


class Ask(NamedTuple):
    changes: Changes
    seed: int
    cap: float  # seconds on the run's clock


@dataclass(frozen=True)
class Result:
    outcome: str
    seconds: float = 0.0  # to the goal, or else until it ended
    steps: int = 0
    rate: float = 0.0  # however few its cycles, so it only serves to plan the search's time
    cycles: int = 0
    first_reward: float | None = None
    episode_length: float | None = None  # the longest mean of a summary
    shares: dict[str, float] = field(default_factory=dict)  # of its time, by the trainer's timers
    reason: str = ""
    path: str = ""

    @property
    def steady_rate(self) -> float | None:
        """Its steps per second, if they span enough whole update cycles to be compared or shown."""
        return self.rate if self.cycles >= LEAST_CYCLES else None

    @classmethod
    def stored(cls, row: dict[str, Any]) -> "Result":
        """A search that an earlier release stored has more keys."""
        return cls(**{key.name: row[key.name] for key in fields(cls)})


@dataclass(frozen=True)
class Entry:
    trial: int  # 0 is the baseline
    changes: Changes
    seed: int
    result: Result
    overhead: float  # the seconds that it took outside its clock
    search_seconds: float  # when it ended


class Arena(Protocol):
    """Where a search's runs are made."""

    width: int  # how many it pays to ask for at once
    goal: float | None
    goal_is_reward: bool
    self_play: bool  # a model then meets itself in evaluation, so its return says nothing

    def now(self) -> float: ...

    def longest(self, rate: float) -> float:
        """The most seconds that the study's budget gives a run at that rate."""

    def train(self, asks: Sequence[Ask], trials: Sequence[int]) -> list[Result]: ...

    def play(self, entries: Sequence[Entry], evaluation: dict[str, int]) -> list[float]:
        """The returns of their models' episodes. Empty if an evaluation failed."""

    def confirm(self, asked: "Confirmation", extent: "Extent", within: float) -> bool:
        """Trains what is missing of that much. False if `within` seconds were not enough."""


class Extent(NamedTuple):
    """Seeds completed per configuration in the held-out confirmation."""

    blocks: int  # the seeds that all have run
    seeds: int  # those that the baseline's rivals have, which may be more


@dataclass(frozen=True)
class Confirmation:
    changes: Changes  # of the winner, if there is one
    first_seed: int
    seconds: float | None  # the budget of each run, where that of the study would not fit
    evaluation: dict[str, int] | None
    least_blocks: int
    block_seconds: float  # as expected
    limit: float  # the --time that it was planned for
    fast: Changes | None = None  # the winner's or the baseline's settings with mlagents-fast, if that gains
    rivals_seconds: float | None = (
        None  # what one more seed of theirs takes, if they are much quicker than the baseline
    )
    fast_gain: float | None = None  # mlagents-fast's rate over the stock trainer's in the search; 0 if it failed
    stock_left_out: bool = False  # the time held only one rival, so the winner runs with mlagents-fast alone

    @property
    def winner(self) -> Changes:
        """The settings that the search found, whichever trainer confirms them."""
        return self.changes or {name: level for name, level in (self.fast or {}).items() if name != "accelerate"}

    @property
    def has_rivals(self) -> bool:
        return bool(self.changes or self.fast)

    def seeds(self, blocks: int) -> list[int]:
        return [self.first_seed + SEED_SPACING * block for block in range(blocks)]


def seed(number: int) -> int:
    return FIRST_SEED + SEED_SPACING * number


class Log:
    def __init__(self, arena: Arena, study: optuna.Study, already: float = 0) -> None:
        """`already` is what this command has spent."""
        self.arena, self.study, self._notes = arena, study, dict(study.user_attrs)
        self.entries = [Entry(**row | {"result": Result.stored(row["result"])}) for row in self.get("runs", [])]
        self._zero = arena.now() - self.get("spent", 0) - already

    @property
    def spent(self) -> float:
        return float(self.arena.now() - self._zero)

    def get(self, name: str, default: Any = None) -> Any:
        return self._notes.get(name, default)

    def note(self, **notes: Any) -> None:
        for name, value in (notes | {"spent": self.spent}).items():
            self._notes[name] = value
            self.study.set_user_attr(name, value)

    def of(self, changes: Changes) -> list[Entry]:
        return [entry for entry in self.entries if entry.changes == changes]

    def find(self, changes: Changes, seed: int) -> Entry | None:
        return next((entry for entry in self.of(changes) if entry.seed == seed), None)

    def forget(self, entry: Entry) -> None:
        """So that it can be run again."""
        self.entries.remove(entry)
        self.note(runs=list(map(asdict, self.entries)))

    @property
    def overhead(self) -> float:
        return statistics.fmean(entry.overhead for entry in self.entries) if self.entries else 0.0

    def train(self, asks: Sequence[Ask]) -> list[Entry]:
        """No candidate runs twice on one seed."""
        if new := list({repr(ask[:2]): ask for ask in asks if not self.find(ask.changes, ask.seed)}.values()):
            numbers = {repr({}): 0} | {repr(entry.changes): entry.trial for entry in self.entries}
            for ask in new:
                numbers.setdefault(repr(ask.changes), max(numbers.values()) + 1)
            trials, began = [numbers[repr(ask.changes)] for ask in new], self.spent
            results = self.arena.train(new, trials)
            overhead = max(0.0, self.spent - began - max(result.seconds for result in results)) / len(new)
            for ask, trial, result in zip(new, trials, results, strict=True):
                self.entries.append(Entry(trial, ask.changes, ask.seed, result, overhead, self.spent))
            self.note(runs=list(map(asdict, self.entries)))
        return [entry for ask in asks if (entry := self.find(ask.changes, ask.seed))]
