"""What a search has run, and how long it has taken. All of it lies in Optuna's storage, so a search can go on."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol

import optuna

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
    rate: float = 0.0
    cycles: int = 0
    first_value: float | None = None  # of the goal's tag
    last_value: float | None = None
    first_reward: float | None = None
    episode_length: float | None = None  # the longest mean of a summary
    shares: dict[str, float] = field(default_factory=dict)  # of its time, by the trainer's timers
    reason: str = ""
    path: str = ""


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

    def now(self) -> float: ...

    def longest(self, rate: float) -> float:
        """The most seconds that the study's budget gives a run at that rate."""

    def train(self, asks: Sequence[Ask], trials: Sequence[int]) -> list[Result]: ...

    def play(self, entries: Sequence[Entry], evaluation: dict[str, int]) -> list[float]:
        """The returns of their models' episodes. Empty if an evaluation failed."""

    def confirm(self, asked: "Confirmation", extent: "Extent", within: float) -> bool:
        """Trains what is missing of that much. False if `within` seconds were not enough."""


class Extent(NamedTuple):
    """Of a confirmation."""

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
        self.entries = [Entry(**row | {"result": Result(**row["result"])}) for row in self.get("runs", [])]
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
            known = [*(entry.changes for entry in self.entries), *(ask.changes for ask in new)]
            numbers = {name: number for number, name in enumerate(dict.fromkeys(map(repr, [{}, *known])))}
            trials, began = [numbers[repr(ask.changes)] for ask in new], self.spent
            results = self.arena.train(new, trials)
            overhead = max(0.0, self.spent - began - max(result.seconds for result in results)) / len(new)
            for ask, trial, result in zip(new, trials, results, strict=True):
                self.entries.append(Entry(trial, ask.changes, ask.seed, result, overhead, self.spent))
            self.note(runs=list(map(asdict, self.entries)))
        return [entry for ask in asks if (entry := self.find(ask.changes, ask.seed))]
