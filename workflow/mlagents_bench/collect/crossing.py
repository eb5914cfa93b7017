"""Where a stored curve first comes to a value, and whether that meets a study's requirement."""

from typing import Any

import numpy as np

from mlagents_bench import store
from mlagents_bench.collect.schema import Series


def crossing(series: Series, goal: float) -> int | None:
    """The index of the first value at or above the goal, compared in float32 as the harness does."""
    with np.errstate(over="ignore"):
        met = series.value.astype(np.float32) >= np.float32(goal)
    if series.tag and series.tag[0].endswith("AverageReturn"):  # TF-Agents writes 0 until an episode has ended
        met &= np.logical_or.accumulate(series.value != 0)
    return int(met.argmax()) if met.any() else None


def meets(manifest: store.Manifest, row: dict[str, Any], scalars: Series, episodes_at: dict[str, int]) -> bool:
    """It is judged from what is stored, so changing it retrains nothing. At the goal's value, the goal's rule holds."""
    require, goal = manifest.require or {}, manifest.goal or {}
    step, seconds = row.get("steps_to_goal"), row.get("seconds_to_goal")
    if require["reward"] != goal.get("reward"):
        series = scalars.of(goal.get("tag", store.REWARD_TAG))
        index = crossing(series, require["reward"])
        step, seconds = (None, None) if index is None else (series.step[index], series.seconds[index])
    spent = {"episodes": episodes_at.get(str(step), np.inf), "steps": step, "seconds": seconds}
    return step is not None and all(spent[unit] <= require[unit] for unit in spent if unit in require)
