"""Where a stored curve first comes to a value, and whether that meets a study's requirement."""

from typing import Any

import numpy as np

from mlagents_bench import store
from mlagents_bench.contract import REWARD_TAG, Goal, GoalRule
from mlagents_bench.store.series import Series


def real(series: Series) -> Series:
    """Without the values that are no result: those that are not finite, and TF-Agents' zeros before any episode."""
    kept = np.isfinite(series.value)
    if series.tag and series.tag[0].endswith("AverageReturn"):
        kept &= np.logical_or.accumulate(series.value != 0)
    return series.where(kept)


def crossing(series: Series, goal: float) -> tuple[int, float] | None:
    """The step and the seconds at which the harness would have found the goal reached."""
    series, rule = real(series), GoalRule(Goal(reward=goal))
    first = next((index for index, value in enumerate(series.value.tolist()) if rule.is_met_by(value)), None)
    return None if first is None else (int(series.step[first]), float(series.seconds[first]))


def meets(manifest: store.Manifest, row: dict[str, Any], scalars: Series, episodes_at: dict[str, int]) -> bool | None:
    """It is judged from what is stored, so changing it retrains nothing. At the goal's value, the goal's rule holds.

    None where what it takes has been lost.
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
    return None if any(spent[unit] is None for unit in limited) else all(spent[u] <= require[u] for u in limited)
