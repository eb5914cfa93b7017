"""Takes the time in which an imported run stood still out of its clock and out of its timers.

A standstill is a pause between two summaries, or an idle end: the trainer's wait after the game has stopped.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from mlagents_bench.collect import pauses
from mlagents_bench.collect.timers import Timers
from mlagents_bench.importing.history import History
from mlagents_bench.importing.recording import CLOCK_TOLERANCE_SECONDS, Recording, Segment
from mlagents_bench.importing.settings import RunSettings

# A gap is a pause only if no behavior wrote a summary for this share of it. In self-play, one rests while one trains.
MIN_SILENT_SHARE = 0.8
MIN_UNANSWERED_SECONDS = 5  # a smaller difference between the loop's time and the workers' is only their start and end


def without_pauses(recordings: dict[str, Recording]) -> dict[str, Recording]:
    """Returns a run's recordings, by behavior, with clocks that stand still during its pauses."""
    times = [
        segment.scalars.seconds + _shared_clock_offset(recording, segment)
        for recording in recordings.values()
        for segment in recording.segments
    ]
    summary_times = np.unique(np.concatenate([np.empty(0), *times]))
    return {behavior: _remove_pauses(recording, summary_times) for behavior, recording in recordings.items()}


def _shared_clock_offset(recording: Recording, segment: Segment) -> float:
    """Returns what to add to a segment's seconds to compare them with another behavior's. A log has one clock."""
    return segment.began - segment.offset if recording.source == "events" else 0.0


def _remove_pauses(recording: Recording, summary_times: npt.NDArray[np.float64]) -> Recording:
    """Removes one recording's pauses. `summary_times` are those of all behaviors, on their shared clock."""
    if recording.clock_went_back or recording.source == "table":
        return recording
    segments = []
    removed = 0.0  # seconds, from the earlier segments
    for segment in recording.segments:
        seconds = segment.scalars.seconds - removed
        confirmed = []
        for pause in pauses.find(segment.scalars, segment.offset if recording.source == "events" else None):
            begin, end = np.add(pause.gap, _shared_clock_offset(recording, segment))
            inside = summary_times[(summary_times > begin) & (summary_times < end)]
            longest_silence = np.diff([begin, *inside, end]).max()
            if longest_silence >= MIN_SILENT_SHARE * pause.seconds:
                seconds = seconds - np.where(segment.scalars.step >= pause.step, pause.seconds, 0)
                confirmed.append(pause)
        scalars = segment.scalars._replace(seconds=seconds)
        segments.append(replace(segment, scalars=scalars, offset=segment.offset - removed, pauses=confirmed))
        removed += sum(pause.seconds for pause in confirmed)
    return replace(recording, segments=segments) if removed else recording


def pause_columns(history: History) -> dict[str, Any]:
    """Returns the total seconds of the latest attempt's pauses, and the step after the longest one."""
    found = [pause for segment in history.segments for pause in segment.pauses]
    longest = max(found, key=lambda pause: pause.seconds, default=None)
    return {"pause_seconds": sum(pause.seconds for pause in found), "pause_step": longest.step if longest else None}


def timer_columns(
    timers: Timers, recordings: dict[str, Recording], histories: dict[str, History], settings: RunSettings
) -> dict[str, Any]:
    """Returns the timers' columns without standstills, and `timed_steps`: the steps of training that they cover."""
    timed = _timed_segments(timers, recordings, histories)
    paused = idle_end = 0.0
    if timed:
        behavior, last = max(timed.items(), key=lambda pair: pair[1].ended)
        pause_seconds = sum(pause.seconds for pause in last.pauses)
        active = last.ended - min(segment.began for segment in timed.values()) - pause_seconds
        # On some systems the timers stop while the machine sleeps, and then they hold none of the pause.
        paused = float(np.clip(timers.loop - active, 0, pause_seconds))
        idle_end = _idle_end(timers.loop - paused - active, last, settings.for_behavior(behavior).get("max_steps"))
    if timers.unanswered > max(MIN_UNANSWERED_SECONDS, paused + idle_end):
        idle_end = timers.unanswered - paused
    timers = timers.without_standstill(paused + idle_end)
    columns = timers.columns()
    if columns:
        rate = sum(_steps_per_second(segment) for segment in timed.values())
        columns["timed_steps"] = round(min(rate * timers.loop, 2**62)) if timers.loop else None
        columns["idle_end_seconds"] = idle_end
    return columns | {"accelerator_gain_at_most": timers.accelerator_gain_at_most}


def _timed_segments(
    timers: Timers, recordings: dict[str, Recording], histories: dict[str, History]
) -> dict[str, Segment]:
    """Returns each behavior's segment from the process that wrote timers.json. Each process overwrites that file."""
    latest_start = max((segment.began for one in recordings.values() for segment in one.segments), default=0)
    timed = {}
    for behavior, recording in recordings.items():
        if recording.source != "events" or recording.clock_went_back:
            continue
        for segment in histories[behavior].segments:
            if span := timers.wall_clock_span:
                is_timed = span[0] - CLOCK_TOLERANCE_SECONDS <= segment.began <= span[1] + CLOCK_TOLERANCE_SECONDS
            else:  # old timers have no times of day, so they are taken to be the last process's
                is_timed = segment.began == recording.segments[-1].began and segment.ended >= latest_start
            if is_timed:
                timed[behavior] = segment
    return timed


def _idle_end(tail: float, segment: Segment, max_steps: Any) -> float:
    """Returns how much of `tail`, the loop's seconds after the last summary, cannot have been training."""
    steps, times, _ = pauses.summaries(segment.scalars)
    gaps = np.diff([segment.offset, *times])
    if tail < pauses.TIMES_LONGER * gaps.max() or tail < pauses.LEAST_SECONDS:
        return 0.0
    if isinstance(max_steps, int | float) and steps[-1] >= max_steps:
        return tail
    return tail - float(np.median(gaps)) / 2  # on average, a run is stopped halfway between two summaries


def _steps_per_second(segment: Segment) -> float:
    """Returns a segment's rate. With one summary it counts from step 0, which overstates the rate of a resumed run."""
    steps, times, _ = pauses.summaries(segment.scalars)
    if len(steps) == 1:
        steps = np.array([0, steps[0]])
        times = np.array([segment.offset, times[0]])
    return float(np.ptp(steps) / np.ptp(times)) if np.ptp(times) > 0 else 0.0
