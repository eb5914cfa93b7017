"""The first question: is it learning?"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlagents_bench.analysis import curve_shape
from mlagents_bench.analysis.diagnosis import findings
from mlagents_bench.analysis.diagnosis.findings import Learning
from mlagents_bench.collect.schema import ENTROPY_TAG, RecordFlag
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, LESSON_TAG, REWARD_TAG, Settings
from mlagents_bench.store import Manifest
from mlagents_bench.store.series import Series

Row = dict[str, Any]
LEAST_UPDATES = 10  # after fewer, a flat curve says only that the run was short


def flags(row: Row) -> set[str]:
    return set(row.get("record_flags", "").split())


def has_true_clock(row: Row) -> bool:
    return not flags(row) - {RecordFlag.WARM_START}


def timers_cover_all(row: Row) -> bool:
    """Each process writes timers.json anew, so after `--resume` it covers only the last one."""
    return "loop_seconds" in row and row["loop_seconds"] > 0.9 * row.get("seconds", 0) - 60 and not flags(row)


def of_behavior(row: Row, scalars: Series, settings: Settings, manifest: Manifest) -> list[Learning]:
    """`row` is the behavior's row without its empty cells, and `scalars` those of its latest attempt."""
    tags = set(scalars.tag)
    about: dict[str, Any] = {"behavior": row.get("behavior"), "steps": int(row.get("steps", 0))}
    if RecordFlag.INFERENCE in flags(row):
        return [findings.Inference(**about)]
    has_reward = bool({REWARD_TAG, row.get("tag")} & tags)
    if ENTROPY_TAG in tags and not has_reward:
        return [findings.NoEpisode(**about)]
    updates = _updates(row, tags)
    if updates == 0:
        return [findings.NoUpdate(**about)]
    if not tags:
        return [findings.TooShort(**about)] if "loop_seconds" in row else []
    if not (tag := _tag_that_shows_skill(row, scalars, tags)):
        return []

    about["tag"], lesson_start = tag, _start_of_last_lesson(scalars, tags)
    curve = scalars.of(tag)
    shape = curve_shape.of(curve.where(curve.step > lesson_start))
    if (
        row.get("outcome") == "reached" and not manifest.imported
    ):  # it was stopped at the goal, in the middle of its rise
        reached = curve.value[-1] if curve.tag else shape.end
        return [findings.Learnt(**about, start=shape.start, level=reached)]
    # A study of rates stops its runs long before they are meant to have learnt.
    is_rate_trial = not (manifest.imported or manifest.goal) and about["steps"] < settings.get("max_steps", 0)
    lacks_its_end = row.get("timed_steps") == 0 and row.get("updates")  # the timers show training that it does not
    had_no_chance = is_rate_trial or lacks_its_end or (updates is not None and updates < LEAST_UPDATES)
    began_trained = flags(row) & {RecordFlag.WARM_START, RecordFlag.INCOMPLETE} or settings.get("init_path")
    if shape.kind == "too-short" or (shape.kind == "flat" and had_no_chance):
        found: list[Learning] = [findings.TooShort(**about)]
    elif shape.kind == "flat":
        kind = findings.NoFurtherGain if began_trained or lesson_start >= 0 else findings.NotLearning
        found = [kind(**about, start=shape.start, level=shape.end)]
    else:
        found = list(_of_risen_curve(shape, about, has_true_clock(row)))
    if row.get("counts_from_step", 0) > about["steps"]:
        found.append(findings.EarlyLesson(**about))
    return found


def _of_risen_curve(shape: curve_shape.CurveShape, about: dict[str, Any], is_timed: bool) -> Iterator[Learning]:
    assert shape.goal
    seconds = shape.goal.seconds if is_timed and math.isfinite(shape.goal.seconds) else None
    about_goal: dict[str, Any] = about | {"goal": shape.goal.reward, "step": shape.goal.step, "seconds": seconds}
    if shape.kind == "collapsed":
        yield findings.Collapsed(**about_goal, start=shape.start, peak=shape.best, level=shape.end)
        return
    yield findings.Learnt(**about_goal, start=shape.start, level=shape.end)
    if shape.kind == "plateau":
        yield findings.Plateau(**about_goal)
    elif shape.kind == "rising":
        yield findings.StillLearning(**about)


def _updates(row: Row, tags: set[str]) -> int | None:
    """None if it is unknown. Without timers, ML-Agents' summaries still show a run that never updated."""
    if "updates" in row and timers_cover_all(row) and (row.get("timed_steps") != 0 or not tags):
        return int(row["updates"])
    has_losses = any(tag.startswith("Losses/") for tag in tags)
    return 0 if ENTROPY_TAG in tags and not has_losses and not flags(row) and not row.get("updates") else None


def _tag_that_shows_skill(row: Row, scalars: Series, tags: set[str]) -> str | None:
    """Mean reward says little against an opponent that improves too, and leaves out a group's rewards."""
    tag = row.get("tag")
    if tag == REWARD_TAG:
        return next((name for name in (ELO_TAG, GROUP_TAG) if name in tags and scalars.of(name).value.any()), tag)
    return tag


def _start_of_last_lesson(scalars: Series, tags: set[str]) -> int:
    """The step of the last change of lesson, or -1. Rewards of different lessons cannot be compared."""
    last_change = -1
    for tag in tags:
        if tag.startswith(LESSON_TAG):
            lessons = scalars.of(tag)
            last_change = max(last_change, int(lessons.step[1:][np.diff(lessons.value) != 0].max(initial=-1)))
    return last_change
