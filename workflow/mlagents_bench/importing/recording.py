"""What the readers return: the scalars that were recorded for one behavior, and what is known about their source."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mlagents_bench.collect.pauses import Pause
from mlagents_bench.store.series import Series, joined

# Old event files give their start in whole seconds, and a time server may adjust the clock a little.
CLOCK_TOLERANCE_SECONDS = 2.0


@dataclass
class Segment:
    """What one writer wrote without a break: one event file, one table, or a log's lines from one trainer process."""

    scalars: Series  # its seconds are on the recording's clock, which stands still between segments
    first_step: int | None  # of its first summary, even if that held no scalar
    name: str = ""  # its file's name, or its first line's number
    offset: float = 0.0  # its start on the recording's clock
    began: float = 0.0  # its start and its end in Unix time. For a log, these are line numbers.
    ended: float = 0.0
    inference_steps: set[int] = field(default_factory=set)  # of the summaries that say "not training"
    warm_start: bool = False  # it started from a trained model
    buffer_size: float = math.inf
    last_lesson_step: int = 0  # in a log: the step of the first summary after the last change of lesson
    pauses: list[Pause] = field(default_factory=list)  # these have been taken out of its seconds

    @property
    def clock_went_back(self) -> bool:
        """True if a scalar's time is clearly before the previous scalar's, or before the segment's start."""
        seconds = self.scalars.seconds[~np.isnan(self.scalars.seconds)]
        previous = np.append(self.offset, seconds)[:-1]
        return bool((seconds < previous - CLOCK_TOLERANCE_SECONDS).any())


@dataclass
class Recording:
    """All that one source holds of one behavior. `scalars` and `tags` cover all of its segments."""

    segments: list[Segment]
    source: Literal["events", "table", "log"]
    warnings: list[str] = field(default_factory=list)
    damage: str | None = None  # says which file is damaged, and how
    missing_file: str | None = None  # says which file is not here, and how to get it
    clock_went_back: bool = False
    game: str | None = None  # the behavior's name without the run id, if the source has joined the two

    def __post_init__(self) -> None:
        self.scalars = joined([segment.scalars for segment in self.segments])
        self.tags = dict.fromkeys(self.scalars.tag)
