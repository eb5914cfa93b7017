"""Answers the diagnosis's first question: is it learning?"""

import math
from functools import partial

from mlagents_bench.analysis.curves import Curves, last_lesson_change
from mlagents_bench.analysis.diagnosis.findings import Learning, LearningCode
from mlagents_bench.collect.schema import ENTROPY_TAG, RecordFlag, Row
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG, Goal, GoalRule, Settings
from mlagents_bench.store import Manifest
from mlagents_bench.store.series import Series

MIN_UPDATES = 10  # after fewer, a flat curve says only that the run was short


def flags(row: Row) -> set[str]:
    """Returns the row's `RecordFlag` values."""
    return set(row.get("record_flags", "").split())


def has_reliable_clock(row: Row) -> bool:
    """Returns whether the row's seconds measure training. Of the flags, only a warm start leaves them valid."""
    return not flags(row) - {RecordFlag.WARM_START}


def timers_cover_whole_run(row: Row) -> bool:
    """Returns whether timers.json covers all of the run. After `--resume` it covers only the last process."""
    return "loop_seconds" in row and row["loop_seconds"] > 0.9 * row.get("seconds", 0) - 60 and not flags(row)


def diagnose_behavior(row: Row, curves: Curves, settings: Settings, manifest: Manifest) -> list[Learning]:
    """Returns the findings on the learning of one behavior of a run. `settings` are its trainer settings."""
    scalars = curves.scalars(row)
    tags = set(scalars.tag)
    steps = int(row.get("steps", 0))
    finding = partial(Learning, behavior=row.get("behavior"), steps=steps)
    if RecordFlag.INFERENCE in flags(row):
        return [finding("inference")]
    has_reward = bool({REWARD_TAG, row.get("tag")} & tags)
    if ENTROPY_TAG in tags and not has_reward:
        return [finding("no-episode")]
    updates = _update_count(row, tags)
    if updates == 0:
        return [finding("no-update")]
    if not tags:
        return [finding("too-short")] if "loop_seconds" in row else []
    tag = tag_that_shows_skill(row.get("tag"), scalars, tags)
    if not tag:
        return []

    finding = partial(finding, tag=tag)
    shape = curves.shape(row, tag)
    if row.get("outcome") == "reached" and not manifest.imported:  # it was stopped at the goal, in mid-rise
        values = scalars.of(tag).value
        level = values[-1] if len(values) else shape.end
        began_at_goal = (
            manifest.goal and tag == row.get("tag") and GoalRule(Goal(manifest.goal["reward"])).is_met_by(shape.start)
        )
        code: LearningCode = "no-rise-to-goal" if began_at_goal or shape.start >= level else "learnt"
        return [finding(code, start=shape.start, level=level)]
    # A study of rates stops its runs long before they are meant to have learnt.
    is_rate_trial = not (manifest.imported or manifest.goal) and steps < settings.get("max_steps", 0)
    lacks_its_end = row.get("timed_steps") == 0 and row.get("updates")  # the timers show training, the curve none
    had_no_chance = is_rate_trial or lacks_its_end or (updates is not None and updates < MIN_UPDATES)
    began_trained = flags(row) & {RecordFlag.WARM_START, RecordFlag.INCOMPLETE} or settings.get("init_path")
    if shape.goal:
        seconds = shape.goal.seconds if has_reliable_clock(row) and math.isfinite(shape.goal.seconds) else None
        with_goal = partial(finding, goal=shape.goal.reward, step=shape.goal.step, seconds=seconds)
        if shape.kind == "collapsed":
            found = [with_goal("collapsed", start=shape.start, peak=shape.best, level=shape.end)]
        else:
            found = [with_goal("learnt", start=shape.start, level=shape.end)]
        if shape.kind == "plateau":
            found.append(with_goal("plateau"))
        elif shape.kind == "rising":
            found.append(finding("still-learning"))
    elif shape.kind == "too-short" or had_no_chance:
        found = [finding("too-short")]
    elif began_trained or last_lesson_change(scalars) >= 0:
        found = [finding("no-further-gain", start=shape.start, level=shape.end)]
    else:
        found = [finding("not-learning", start=shape.start, level=shape.end)]
    if row.get("counts_from_step", 0) > steps:
        found.append(finding("early-lesson"))
    return found


def _update_count(row: Row, tags: set[str]) -> int | None:
    """Returns how often the model was updated, or None if that is unknown.

    Without timers, summaries that hold no loss still show a run that never updated.
    """
    if "updates" in row and timers_cover_whole_run(row) and (row.get("timed_steps") != 0 or not tags):
        return int(row["updates"])
    has_losses = any(tag.startswith("Losses/") for tag in tags)
    return 0 if ENTROPY_TAG in tags and not has_losses and not flags(row) and not row.get("updates") else None


def tag_that_shows_skill(tag: str | None, scalars: Series, tags: set[str]) -> str | None:
    """Prefers the ELO or the group reward. Mean reward says little under self-play, and omits group rewards."""
    if tag == REWARD_TAG:
        return next((name for name in (ELO_TAG, GROUP_TAG) if name in tags and scalars.of(name).value.any()), tag)
    return tag
