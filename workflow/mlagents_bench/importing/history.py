"""Finds the latest training attempt in a behavior's recording, and flags what keeps it from being ranked.

One folder or log can hold several attempts, stretches of inference, or only a part of a run.
"""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from mlagents_bench.collect.attempt import rewards
from mlagents_bench.collect.schema import ENTROPY_TAG, RecordFlag
from mlagents_bench.importing.recording import CLOCK_TOLERANCE_SECONDS, Recording, Segment
from mlagents_bench.importing.settings import RunSettings
from mlagents_bench.store.series import Series, joined
from mlagents_bench.wording import count, listing, number

# Steps are missing if a summary comes more than so many usual periods after the previous one, or after step 0.
STRICT_GAP_PERIODS = 2  # for ML-Agents, whose period is fixed
LOOSE_GAP_PERIODS = 10  # for other trainers, and for the start of a run that is known not to have been resumed


class _Process:
    """The segments that one trainer process wrote. There are several only if they overlap in time, as in TF-Agents."""

    def __init__(self, segments: list[Segment]) -> None:
        self.segments = segments
        self.first_step = min(segment.first_step or 0 for segment in segments)
        steps = np.unique(np.concatenate([[self.first_step], *(segment.scalars.step for segment in segments)]))
        self.last_step = int(steps[-1])
        self.period = float(np.median(np.diff(steps))) if len(steps) > 1 else None  # the usual steps between summaries


@dataclass
class History:
    """A behavior's latest attempt. All seconds are on that attempt's clock, so earlier attempts lie before 0."""

    segments: list[Segment]  # of the latest attempt, without inference. `scalars` joins them.
    all_scalars: Series  # of the whole recording
    began: float
    earlier_attempts: list[list[Segment]]
    flags: dict[RecordFlag, str] = field(default_factory=dict)  # each with the reason that users read
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scalars = joined([segment.scalars for segment in self.segments])


def reconstruct(recording: Recording, settings: RunSettings, behavior: str, is_mlagents: bool) -> History:
    """Returns the history of one behavior's recording."""
    written = [segment for segment in recording.segments if segment.first_step is not None]
    trained = []
    for segment in written:
        # configuration.yaml describes only the last process.
        if kept := _without_inference(segment, flagged=settings.inference and segment is recording.segments[-1]):
            trained.append(kept)
    processes = _split_into_processes(trained or written, recording.source == "events")
    if not processes:
        return History([], recording.scalars, recording.segments[0].began if recording.segments else 0, [])

    *earlier, latest = _split_into_attempts(processes)
    segments = _segments_of(latest)
    offset = segments[0].offset if earlier else 0.0
    history = History(
        segments=[replace(segment, scalars=_shifted(segment.scalars, offset)) for segment in segments],
        all_scalars=_shifted(recording.scalars, offset),
        began=segments[0].began,
        earlier_attempts=[_segments_of(attempt) for attempt in earlier],
    )

    own_settings = settings.for_behavior(behavior)
    if not trained:
        history.flags[RecordFlag.INFERENCE] = "it was not training"
    if settings.initialized or own_settings.get("init_path") or any(segment.warm_start for segment in segments):
        history.flags[RecordFlag.WARM_START] = "it started from a trained model"
    if missing := _missing_steps(latest, own_settings.get("summary_freq"), settings.resumed, is_mlagents):
        history.flags[RecordFlag.INCOMPLETE] = missing
    elif recording.missing_file:
        history.flags[RecordFlag.INCOMPLETE] = "its record lacks an event file"
    if is_mlagents and any(len(process.segments) > 1 for process in processes):
        history.flags[RecordFlag.BROKEN_CLOCK] = "its clock went backwards, or two trainers wrote at once"
    elif recording.clock_went_back:
        history.flags[RecordFlag.BROKEN_CLOCK] = "its clock went backwards"

    for old, new in itertools.pairwise(latest):
        if new.first_step < old.last_step:
            history.warnings.append(
                f"its steps go back from {old.last_step:,} to {new.first_step:,}; likely a resume from an older "
                "checkpoint; its seconds include the steps that were done twice"
            )
            break
    if trained and len(trained) < len(written):
        history.warnings.append("a part of its record is inference; that part is not counted")
    return history


def _shifted(scalars: Series, offset: float) -> Series:
    return scalars._replace(seconds=scalars.seconds - offset)


def _segments_of(processes: list[_Process]) -> list[Segment]:
    return [segment for process in processes for segment in process.segments]


def _without_inference(segment: Segment, flagged: bool) -> Segment | None:
    """Returns the part of a segment in which it trained, if any. `flagged` means that it was run with --inference."""
    scalars, tags = segment.scalars, set(segment.scalars.tag)
    # Since 0.25 no tag marks inference. It shows as a lack of losses, although an update was due.
    if tags and not any(tag.startswith(("Losses/", "Info/policy_loss")) for tag in tags):
        update_is_overdue = ENTROPY_TAG in tags and np.ptp(scalars.step) > 2 * segment.buffer_size
        if flagged or update_is_overdue:
            return None
    if not segment.inference_steps:
        return segment
    kept = scalars.where(~np.isin(scalars.step, list(segment.inference_steps)))
    return replace(segment, scalars=kept) if kept.tag else None


def _split_into_processes(segments: list[Segment], can_overlap: bool) -> list[_Process]:
    groups: list[list[Segment]] = []
    latest_end = -math.inf
    for segment in segments:
        if not (can_overlap and segment.began < latest_end - CLOCK_TOLERANCE_SECONDS):
            groups.append([])
        groups[-1].append(segment)
        latest_end = max(latest_end, segment.ended)
    return [_Process(group) for group in groups]


def _split_into_attempts(processes: list[_Process]) -> list[list[_Process]]:
    """Groups the processes. One whose steps start again from the beginning opens a new attempt; any other resumes."""
    attempts = [processes[:1]]
    for process in processes[1:]:
        attempt = attempts[-1]
        beginning = max(attempt[0].first_step, process.period or 0)
        if process.first_step <= beginning and process.first_step <= attempt[-1].last_step:
            attempts.append([])
        attempts[-1].append(process)
    return attempts


def _missing_steps(
    attempt: list[_Process], summary_freq: object, resumed: bool | None, is_mlagents: bool
) -> str | None:
    """Says which steps the attempt lacks, at its start or between two of its processes. Returns None if it is whole."""
    stated_period = summary_freq if isinstance(summary_freq, int) else 0
    first = attempt[0]
    period = first.period or stated_period
    if not period:
        starts_late = bool(resumed)
    elif resumed:
        starts_late = first.first_step > period
    elif is_mlagents and resumed is None:
        starts_late = first.first_step > STRICT_GAP_PERIODS * period
    else:
        starts_late = first.first_step > LOOSE_GAP_PERIODS * period
    # Other trainers log by episodes, and the first episodes can be far longer than the usual one.
    if period and not is_mlagents and first.first_step <= first.last_step / LOOSE_GAP_PERIODS:
        starts_late = False
    if starts_late:
        return f"its record starts at step {first.first_step:,}"

    allowed_periods = STRICT_GAP_PERIODS if is_mlagents else LOOSE_GAP_PERIODS
    for old, new in itertools.pairwise(attempt):
        period = max(old.period or old.first_step, new.period or stated_period)
        if new.first_step - old.last_step > allowed_periods * period:
            return f"its record has a gap from step {old.last_step:,} to {new.first_step:,}"
    return None


def earlier_attempts_warning(attempts: list[list[Segment]], tag: str | None) -> str:
    """Says how far the earlier attempts came, in steps and in the value of `tag`."""
    scalars = joined([segment.scalars for attempt in attempts for segment in attempt])
    extent = f"{scalars.step.max(initial=0):,} steps"
    if tag and (found := rewards(scalars, tag)):
        extent += f" and a best of {number(found['best_reward'])}"
    names = listing([attempt[0].name for attempt in attempts], 3)
    return (
        f"it also holds {count(len(attempts), 'earlier attempt')} ({names}), with up to {extent}; "
        "likely a restart, or --force left its files behind; only the latest attempt counts"
    )
