"""What happened to an imported behavior: which attempt is its latest, and whether that can be ranked.

A folder or a log can hold several attempts, stretches of inference, and less than the whole of a run.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mlagents_bench.collect.attempt import rewards
from mlagents_bench.collect.schema import RecordFlag
from mlagents_bench.importing.records import CLOCK_SLACK, Part, Record
from mlagents_bench.importing.settings import Settings
from mlagents_bench.store.series import Series, joined
from mlagents_bench.wording import count, listing, number

LATE_PERIODS, SURELY_LATE_PERIODS = 2, 10  # the first summary is due after one period


@dataclass
class Session:
    """One process. TF-Agents has several writers at a time."""

    parts: list[Part]

    @property
    def first(self) -> int:
        return min(part.first_step or 0 for part in self.parts)

    @property
    def steps(self) -> list[int]:
        return sorted({self.first, *(step for part in self.parts for step in np.unique(part.scalars.step).tolist())})

    @property
    def last(self) -> int:
        return max(int(part.scalars.step.max(initial=self.first)) for part in self.parts)

    @property
    def period(self) -> float | None:
        """The usual steps between two summaries."""
        return float(np.median(np.diff(steps))) if len(steps := self.steps) > 1 else None


@dataclass
class History:
    parts: list[Part]  # of the latest attempt, while it trained
    all_scalars: Series  # the clock is the latest attempt's, so earlier ones lie before 0
    began: float = 0.0
    earlier: list[list[Part]] = field(default_factory=list)
    flags: dict[RecordFlag, str] = field(default_factory=dict)  # each with its reason, for which it is not ranked
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scalars = joined([part.scalars for part in self.parts])

    @property
    def untimed(self) -> bool:
        """Whether its seconds are not the time that training took."""
        return bool(self.flags.keys() - {RecordFlag.WARM_START})


def of(record: Record, settings: Settings, behavior: str, regular: bool) -> History:
    """`regular` says that summaries come at a fixed period, as those of ML-Agents do."""
    written = [part for part in record.parts if part.first_step is not None]
    inference = settings.inference and record.parts[-1:]
    trained = [
        kept for part in written if (kept := _while_training(part, bool(inference) and part is record.parts[-1]))
    ]
    sessions = _sessions(trained or written, record)
    period = settings.of(behavior).get("summary_freq")
    period = period if isinstance(period, int) else None
    *earlier, latest = _attempts(sessions) or [[]]
    parts = [part for session in latest for part in session.parts]
    offset = parts[0].offset if earlier else 0.0

    def shifted(scalars: Series) -> Series:
        return scalars._replace(seconds=scalars.seconds - offset)

    history = History(
        [replace(part, scalars=shifted(part.scalars)) for part in parts],
        shifted(record.scalars),
        began=parts[0].began if parts else record.parts[0].began if record.parts else 0,
        earlier=[[part for session in attempt for part in session.parts] for attempt in earlier],
        warnings=list(_steps_back(latest)),
    )
    if not parts:
        return history
    overlap = regular and any(len(session.parts) > 1 for session in sessions)
    clock = record.clock_went_back or overlap
    missing = next(_missing(latest, period, settings.resumed, regular), None)
    missing = missing or (record.absence and "its record lacks an event file")
    warm = settings.initialized or settings.of(behavior).get("init_path") or any(part.warm for part in parts)
    if not trained:
        history.flags[RecordFlag.INFERENCE] = "it was not training"
    if warm:
        history.flags[RecordFlag.WARM_START] = "it started from a trained model"
    if missing:
        history.flags[RecordFlag.INCOMPLETE] = missing
    if clock:
        other_cause = ", or two trainers wrote at once" if overlap else ""
        history.flags[RecordFlag.BROKEN_CLOCK] = f"its clock went backwards{other_cause}"
    if trained and len(trained) < len(written):
        history.warnings.append("a part of its record is inference; that part is not counted")
    return history


def _while_training(part: Part, last_of_inference: bool) -> Part | None:
    """Since 0.25 no tag says so, but without training there are no losses."""
    scalars, tags = part.scalars, set(part.scalars.tag)
    if tags and not any(tag.startswith(("Losses/", "Info/policy_loss")) for tag in tags):
        overdue = "Policy/Entropy" in tags and np.ptp(scalars.step) > 2 * part.buffer_size
        if last_of_inference or overdue:
            return None
    if not part.idle_steps:
        return part
    kept = scalars.where(~np.isin(scalars.step, list(part.idle_steps)))
    return replace(part, scalars=kept) if kept.tag else None


def _sessions(parts: list[Part], record: Record) -> list[Session]:
    sessions: list[Session] = []
    ended = -math.inf
    for part in parts:
        if record.source == "events" and part.began < ended - CLOCK_SLACK:
            sessions[-1].parts.append(part)
        else:
            sessions.append(Session([part]))
        ended = max(ended, part.ended)
    return sessions


def _attempts(sessions: list[Session]) -> list[list[Session]]:
    """An attempt ends where the steps start again from the beginning."""
    attempts: list[list[Session]] = []
    for session in sessions:
        latest = attempts[-1] if attempts else []
        if latest and not session.first <= min(latest[-1].last, max(latest[0].first, session.period or 0)):
            latest.append(session)
        else:
            attempts.append([session])
    return attempts


def _missing(sessions: list[Session], stated: int | None, resumed: bool | None, regular: bool) -> Iterator[str]:
    first = sessions[0]
    if period := first.period or stated:
        periods = 1 if resumed else LATE_PERIODS if regular and resumed is None else SURELY_LATE_PERIODS
        # Other trainers log by episodes, and the first ones can be far longer than the usual one.
        if first.first > periods * period and (regular or first.first > first.last / SURELY_LATE_PERIODS):
            yield f"its record starts at step {first.first:,}"
    elif resumed:
        yield f"its record starts at step {first.first:,}"
    for old, new in itertools.pairwise(sessions):
        period = max(old.period or old.first, new.period or stated or 0)
        if new.first - old.last > (LATE_PERIODS if regular else SURELY_LATE_PERIODS) * period:
            yield f"its record has a gap from step {old.last:,} to {new.first:,}"


def _steps_back(sessions: list[Session]) -> Iterator[str]:
    if back := [(old.last, new.first) for old, new in itertools.pairwise(sessions) if new.first < old.last]:
        yield (
            f"its steps go back from {back[0][0]:,} to {back[0][1]:,}; likely a resume from an older checkpoint; "
            "its seconds include the steps that were done twice"
        )


def earlier_attempts(history: History, tag: str | None) -> Iterator[str]:
    if history.earlier:
        scalars = joined([part.scalars for attempt in history.earlier for part in attempt])
        best = rewards(scalars, tag).get("best_reward") if tag else None
        names = listing([attempt[0].name for attempt in history.earlier], 3)
        yield (
            f"it also holds {count(len(history.earlier), 'earlier attempt')} ({names}), with up to "
            f"{scalars.step.max(initial=0):,} steps{'' if best is None else f' and a best of {number(best)}'}; "
            "likely a restart, or --force left its files behind; only the latest attempt counts"
        )
