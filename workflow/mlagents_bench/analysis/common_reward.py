"""In a study with no goal: each run's time to the common reward, which is the level of the weakest good run.

A higher rate need not mean faster learning, so it is never the only ground for a recommendation.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis import curve_shape
from mlagents_bench.analysis.curve_shape import CurveShape
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import crossing, schema
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.store.series import NO_SCALARS, Series

GOOD_PROGRESS = 2 / 3  # of the way from the median start to the best level


def added(manifest: store.Manifest, runs: pd.DataFrame, scalars: pd.DataFrame) -> pd.DataFrame:
    """The table of runs with its columns of the common reward. Without scalars, those stay as they are.

    A run that did not get there has the reward and no seconds.
    """
    if manifest.goal or not len(scalars):
        return runs
    found = pd.DataFrame(np.nan, runs.index, list(schema.COMMON))
    curves = _curves(Summary(manifest, runs), runs, scalars)
    if runs.loc[list(curves), "configuration"].nunique() > 1:
        shapes = {index: curve_shape.of(curve) for index, curve in curves.items()}
        for indices in _by_behavior(runs.loc[list(curves)]):
            by_configuration = defaultdict(list)
            for index in indices:
                by_configuration[runs.loc[index, "configuration"]].append(shapes[index])
            if not (common := _common_reward(list(by_configuration.values()))):
                continue
            reward, progress = common
            for index in indices:
                seconds = _seconds_to(reward, curves[index], shapes[index], manifest.imported)
                if seconds is not None:
                    found.loc[index] = [reward, seconds, progress]
    return runs.assign(**{name: found[name] for name in schema.COMMON})


def _seconds_to(reward: float, curve: Series, shape: CurveShape, is_imported: bool) -> float | None:
    """NaN for a miss, and None for a run that had the reward without learning it.

    An imported run may be of another version of the game, so it must have learnt, and come to the reward from below.
    """
    if not (met := crossing.crossing(curve, reward)):
        return np.nan
    if not is_imported:
        return met[1]
    if not shape.goal or shape.start >= reward:
        return None
    from_below = crossing.crossing(curve.where(np.logical_or.accumulate(curve.value < reward)), reward)
    return from_below[1] if from_below else np.nan


def _common_reward(configurations: list[list[CurveShape]]) -> tuple[float, float] | None:
    """The lowest goal among the good runs, and how far that run came on the way from the start to the best level.

    A good run learnt, as did at least half of its repeats, and came most of that way. So a run that was short, or
    learnt little, cannot pull the reward down to where reaching it says nothing.
    """
    learners = []
    for shapes in configurations:
        risen = [shape for shape in shapes if shape.goal]
        if 2 * len(risen) >= len(shapes):
            learners += risen
    if not learners:
        return None
    best = max(learners, key=lambda shape: shape.best)
    start = float(np.median([shape.start for shape in learners]))
    progress = [(shape.goal.reward, (shape.best - start) / (best.best - start)) for shape in learners if shape.goal]
    return min(pair for pair in progress if pair[1] >= GOOD_PROGRESS)


def _curves(summary: Summary, runs: pd.DataFrame, scalars: pd.DataFrame) -> dict[Any, Series]:
    """Under each row's index: the summaries that count."""
    ranked = {run["run"] for name in summary.ranked for run in summary.arms[name].runs}
    rows = runs[runs["run"].isin(ranked) & runs["not_ranked"].isna() & runs["tag"].notna()]
    if rows["tag"].nunique() > 1:  # an ELO or a group's reward is compared only with its like
        rows = rows.replace({"tag": dict.fromkeys((ELO_TAG, GROUP_TAG), REWARD_TAG)})
    # Against an opponent that improves too, mean reward says nothing of learning.
    self_play = set(scalars.loc[scalars["tag"] == ELO_TAG, "run"])
    rows = rows[~(rows["run"].isin(self_play) & (rows["tag"] == REWARD_TAG))]
    series, curves = schema.by_behavior(scalars[scalars["tag"].isin(rows["tag"])]), dict[Any, Series]()
    for index, row in rows.fillna({"behavior": "", "counts_from_step": 0}).to_dict("index").items():
        curve = crossing.real(series.get((row["run"], row["behavior"]), NO_SCALARS).of(row["tag"]))
        end = row["seconds"] if summary.manifest.imported and pd.notna(row["seconds"]) else np.inf
        counts = (curve.step >= row["counts_from_step"]) & (curve.seconds >= 0) & (curve.seconds <= end)
        curves |= {index: curve.where(counts)} if counts.any() else {}
    return curves


def _by_behavior(rows: pd.DataFrame) -> list[list[Any]]:
    """Each behavior has rewards of its own scale, if all runs have the same behaviors."""
    groups = defaultdict(list)
    for index, behavior in rows["behavior"].fillna("").items():
        groups[behavior].append(index)
    same = all(len(indices) == rows["run"].nunique() for indices in groups.values())
    return list(groups.values()) if same else [list(rows.index)]
