"""The findings that the diagnosis can make. Each is a code with its numbers."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Literal

# Is it learning?

LearningCode = Literal[
    "learnt",  # the curve clearly rose. One of the next two follows where the curve shows which.
    "still-learning",  # it was still rising at its end
    "plateau",  # it came to its goal, and stayed there
    "collapsed",  # it rose to a peak, and then fell
    "not-learning",  # it shows no clear rise
    "no-further-gain",  # it is flat, but began with a trained model or in a later lesson
    "no-rise-to-goal",  # the run reached its goal, but the curve began as high
    "no-update",  # the run ended before its first update
    "no-episode",  # no episode ended, so there is no reward
    "too-short",  # there are too few summaries or updates to judge
    "early-lesson",  # the curriculum never came to its last lesson, so the level is no goal for the whole task
    "inference",  # the run only played a trained model
]


@dataclass(frozen=True)
class Learning:
    """A finding on whether one behavior is learning. A number that does not apply to its code is NaN or None."""

    code: LearningCode
    behavior: str | None
    steps: int  # at the end of its record
    tag: str | None = None  # of the curve that was judged
    start: float = math.nan
    peak: float = math.nan
    level: float = math.nan  # at the curve's end
    goal: float = math.nan  # a round number a little under the level, or under the peak of a collapse
    step: int | None = None  # at which it came to that goal
    seconds: float | None = None


def codes(learning: list[Learning]) -> set[LearningCode]:
    """Returns the codes that occur among some findings."""
    return {one.code for one in learning}


# Where does the time go?


@dataclass(frozen=True, kw_only=True)
class TimeUse:
    """Shares of the training loop, with no standstill in it. The first four add up to 1."""

    code: ClassVar[str] = "time-use"
    game_share: float
    choosing_share: float
    update_share: float  # with `threaded: true`: the share in which the updates held the game up
    experience_share: float
    thread_share: float | None = None  # the share in which a trainer thread, or the learners' process, was updating
    exchange_share: float | None = None  # the share in which a player was at work
    exchange_ms: float | None = None
    steps_per_exchange: float | None = None
    seconds: float  # that the timers cover


class NoTimersCause(StrEnum):
    """Why a run has no usable timers."""

    NOT_WRITTEN = "not-written"  # mlagents-learn writes timers.json only when it ends in good order
    NOT_OF_TRAINING = "not-of-training"  # the process that last wrote it trained too little, or not at all
    EARLIER_RELEASE = "earlier-release"  # the stored totals include a standstill, or waiting for a thread


@dataclass(frozen=True, kw_only=True)
class NoTimers:
    """The run's time cannot be split, since it has no usable timers."""

    code: ClassVar[str] = "no-timers"
    cause: NoTimersCause
    steps_per_second: float | None


@dataclass(frozen=True, kw_only=True)
class Standstill:
    """Training stood still for so many seconds: a pause, or an idle end."""

    code: ClassVar[str] = "standstill"
    seconds: float
    step: int | None  # just after the longest pause. None for an idle end.


@dataclass(frozen=True, kw_only=True)
class Slowing:
    """The rate fell by half or more during the run."""

    code: ClassVar[str] = "slowing"
    first_steps_per_second: float
    last_steps_per_second: float


Timing = TimeUse | NoTimers | Standstill | Slowing


# What should change first?


class Change(StrEnum):
    """The changes that can be advised."""

    FIX_LEARNING = "fix-learning"
    TRAIN_LONGER = "train-longer"
    TIME_SCALE = "time-scale"
    MORE_AREAS = "more-areas"
    BUILD = "build"
    NO_GRAPHICS = "no-graphics"
    MORE_PLAYERS = "more-players"
    SMALLER_UPDATES = "smaller-updates"
    CPU = "cpu"
    GPU = "gpu"
    ACCELERATE = "accelerate"
    THREADED = "threaded"
    ADAPTIVE = "adaptive"
    STOP_EARLIER = "stop-earlier"


@dataclass(frozen=True, kw_only=True)
class Advice:
    """One change. Its gains say how many times sooner the run would end, if it needed as many steps as before."""

    code: Change
    gain_at_most: float | None = None
    gain_expected: float | None = None  # None where no measurement says what to expect
    setting: str | None = None  # a factor, or a key of the trainer file
    now: float | None = None
    advised: float | None = None
    factors: dict[str, Any] = field(default_factory=dict)  # that make the change
    edits_trainer_file: bool = False


@dataclass(frozen=True)
class RunDiagnosis:
    """All findings and advice for one run."""

    configuration: str
    run: str
    row: dict[str, Any]  # of the table of runs: that of the behavior which took the most steps, without empty cells
    learning: list[Learning]
    timing: list[Timing]
    advice: list[Advice]  # what to change first comes first

    @property
    def time_use(self) -> TimeUse | None:
        """The split of the run's time, if it has usable timers."""
        return next((one for one in self.timing if isinstance(one, TimeUse)), None)

    @property
    def needs_fixing(self) -> bool:
        """Whether its learning went wrong, which outranks any advice on speed."""
        return any(one.code == Change.FIX_LEARNING for one in self.advice)
