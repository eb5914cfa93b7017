"""What a reader finds of one behavior."""

import math
from dataclasses import dataclass, field
from typing import Literal

from mlagents_bench.collect.pauses import Pause
from mlagents_bench.store.series import Series, joined

CLOCK_SLACK = 2.0  # seconds. Old event files give their start in whole seconds, and a time server nudges the clock.


@dataclass
class Part:
    """What one writer wrote without a break."""

    scalars: Series  # with seconds on the record's clock, which stands still between parts
    first_step: int | None  # also of a summary that held no scalar
    name: str = ""  # of its file, or its lines
    offset: float = 0.0  # its start on that clock
    began: float = 0.0  # its start and end in wall time, or as lines of a log
    ended: float = 0.0
    idle_steps: set[int] = field(default_factory=set)  # of the summaries that say that it was not training
    warm: bool = False
    buffer_size: float = math.inf
    lessons_end: int = 0  # in a log: the step of the first summary after the last change of lesson
    pauses: list[Pause] = field(default_factory=list)  # that have been taken out of its seconds


@dataclass
class Record:
    parts: list[Part]
    source: Literal["events", "table", "log"]
    warnings: list[str] = field(default_factory=list)
    damage: str | None = None
    absence: str | None = None  # a file of it is not here
    clock_went_back: bool = False
    game: str | None = None  # where the behavior's name is more than the game's

    def __post_init__(self) -> None:
        self.scalars = joined([part.scalars for part in self.parts])
        self.tags = dict.fromkeys(self.scalars.tag)


def goes_back(part: Part) -> bool:
    seconds = part.scalars.seconds
    known = seconds[seconds == seconds]
    return bool(len(known) and (known[0] < part.offset - CLOCK_SLACK or (known[1:] < known[:-1] - CLOCK_SLACK).any()))
