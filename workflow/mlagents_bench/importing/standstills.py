"""Takes standstills out of an imported run: pauses out of its clock, and those and an idle end out of its timers."""

from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from mlagents_bench.collect import pauses
from mlagents_bench.collect.timers import Timers
from mlagents_bench.importing.history import History
from mlagents_bench.importing.records import CLOCK_SLACK, Part, Record
from mlagents_bench.importing.settings import Settings

SILENT_SHARE = 0.8  # of a pause, in which no other behavior may have written a summary
LEAST_UNANSWERED = 5  # seconds. A smaller difference between the loop and its workers is their start and end.


def without_pauses(records: dict[str, Record]) -> dict[str, Record]:
    """A run's records, by behavior, on clocks that stand still during its pauses."""
    every = [
        _on_shared_clock(record, part, part.scalars.seconds) for record in records.values() for part in record.parts
    ]
    written = np.unique(np.concatenate([np.empty(0), *every]))
    return {name: _without_pauses(record, written) for name, record in records.items()}


def _on_shared_clock(record: Record, part: Part, seconds: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """Each behavior's event files have a clock of their own, but share the wall clock. A log has one for all."""
    return np.add(seconds, part.began - part.offset if record.source == "events" else 0, dtype=np.float64)


def _without_pauses(record: Record, written: npt.NDArray[np.float64]) -> Record:
    """`written` holds the times of all behaviors' summaries. Under self-play, one rests while another trains."""
    if record.clock_went_back or record.source == "table":
        return record
    parts, earlier = [], 0.0
    for part in record.parts:
        seconds, confirmed = part.scalars.seconds - earlier, []
        for pause in pauses.find(part.scalars, part.offset if record.source == "events" else None):
            begin, end = _on_shared_clock(record, part, pause.gap)
            silences = np.diff([begin, *written[(written > begin) & (written < end)], end])
            if silences.max() >= SILENT_SHARE * pause.seconds:
                seconds = seconds - np.where(part.scalars.step >= pause.step, pause.seconds, 0)
                confirmed.append(pause)
        scalars = part.scalars._replace(seconds=seconds)
        parts.append(replace(part, scalars=scalars, offset=part.offset - earlier, pauses=confirmed))
        earlier += sum(pause.seconds for pause in confirmed)
    return replace(record, parts=parts) if earlier else record


def pause_columns(past: History) -> dict[str, Any]:
    found = [pause for part in past.parts for pause in part.pauses]
    longest = max(found, key=lambda pause: pause.seconds, default=None)
    return {"pause_seconds": sum(pause.seconds for pause in found), "pause_step": longest and longest.step}


def timer_columns(
    timers: Timers, records: dict[str, Record], pasts: dict[str, History], settings: Settings
) -> dict[str, Any]:
    """The timers' columns with no standstill in them, and `timed_steps`: the steps of training that they cover."""
    covered = _covered_parts(timers, records, pasts)
    paused, idle_end, rate = 0.0, 0.0, 0.0
    if covered:
        behavior, last = max(covered.items(), key=lambda pair: pair[1].ended)
        began = min(part.began for part in covered.values())
        pause_seconds = sum(pause.seconds for pause in last.pauses)
        active = last.ended - began - pause_seconds
        # On some systems the timers stand still while the machine sleeps, and then they hold none of the pause.
        paused = float(np.clip(timers.loop - active, 0, pause_seconds))
        idle_end = _idle_end(timers.loop - paused - active, last, settings.of(behavior).get("max_steps"))
        rate = sum(_steps_per_second(part) for part in covered.values())
    if timers.unanswered > max(LEAST_UNANSWERED, paused + idle_end):
        idle_end = timers.unanswered - paused
    timers = timers.without_standstill(paused + idle_end)
    found = timers.columns()
    if found:
        found |= {
            "idle_end_seconds": idle_end,
            "timed_steps": round(min(rate * timers.loop, 2**62)) if timers.loop else None,
        }
    return found | {"accelerator_gain_at_most": timers.accelerator_gain_at_most}


def _covered_parts(timers: Timers, records: dict[str, Record], pasts: dict[str, History]) -> dict[str, Part]:
    """Each behavior's stretch of training in the process that wrote the timers: every process writes them anew."""
    newest = max((part.began for record in records.values() for part in record.parts), default=0)
    covered = {}
    for behavior, record in records.items():
        for part in pasts[behavior].parts if record.source == "events" and not record.clock_went_back else ():
            if span := timers.wall_clock_span:
                is_covered = span[0] - CLOCK_SLACK <= part.began <= span[1] + CLOCK_SLACK
            else:
                is_covered = part.began == record.parts[-1].began and part.ended >= newest
            if is_covered:
                covered[behavior] = part
    return covered


def _idle_end(tail: float, part: Part, max_steps: Any) -> float:
    """How much of the `tail`, the loop's seconds after the last summary, cannot have been training."""
    steps, times, _ = pauses.summaries(part.scalars)
    gaps = np.diff([part.offset, *times])
    if tail < pauses.TIMES_LONGER * gaps.max() or tail < pauses.LEAST_SECONDS:
        return 0.0
    came_to_its_end = isinstance(max_steps, int | float) and steps[-1] >= max_steps
    return tail if came_to_its_end else tail - float(np.median(gaps)) / 2


def _steps_per_second(part: Part) -> float:
    """With a single summary, a resumed run's rate is unknown, and this overstates it."""
    steps, times, _ = pauses.summaries(part.scalars)
    if len(steps) == 1:
        steps, times = np.array([0, steps[0]]), np.array([part.offset, times[0]])
    return float(np.ptp(steps) / np.ptp(times)) if np.ptp(times) > 0 else 0.0
