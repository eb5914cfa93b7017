"""Finds where a stored curve first reaches a value, and whether that meets a study's `require`."""

from typing import Any

import numpy as np

from mlagents_bench import store
from mlagents_bench.contract import REWARD_TAG, Goal, GoalRule
from mlagents_bench.store.series import Series


def valid_points(series: Series) -> Series:
    """Drops a curve's values that are not finite, and the zeros that TF-Agents logs before its first episode ends."""
    kept = np.isfinite(series.value)
    if series.tag and series.tag[0].endswith("AverageReturn"):
        kept &= np.logical_or.accumulate(series.value != 0)
    return series.where(kept)


def crossing(series: Series, goal: float) -> tuple[int, float] | None:
    """Returns the step and the seconds at which the curve first reaches `goal`, or None if it never does."""
    series = valid_points(series)
    rule = GoalRule(Goal(reward=goal))  # compares in float32, as the harness does
    for index, value in enumerate(series.value.tolist()):
        if rule.is_met_by(value):
            return int(series.step[index]), float(series.seconds[index])
    return None


def meets_requirement(
    manifest: store.Manifest, row: dict[str, Any], scalars: Series, episodes_at: dict[str, int]
) -> bool | None:
    """Tells whether a run reached the required reward within the limits. Returns None if the data for that is lost.

    The requirement is judged from stored data, so changing it retrains nothing. If its reward is the goal's, the run's
    own crossing of the goal is used. `episodes_at` gives the number of episodes at each summary's step.
    """
    require, goal = manifest.require or {}, manifest.goal or {}
    step, seconds, episodes = (row.get(f"{unit}_to_goal") for unit in ("steps", "seconds", "episodes"))
    if require["reward"] != goal.get("reward"):
        if not scalars.tag and row.get("best_reward") is not None:
            return None
        step, seconds = crossing(scalars.of(goal.get("tag", REWARD_TAG)), require["reward"]) or (None, None)
        episodes = episodes_at.get(str(step))
    if step is None:
        return False
    spent: dict[str, Any] = {"episodes": episodes, "steps": step, "seconds": seconds}
    limited = [unit for unit in spent if unit in require]
    if any(spent[unit] is None for unit in limited):
        return None
    return all(spent[unit] <= require[unit] for unit in limited)
