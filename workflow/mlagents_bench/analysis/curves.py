"""In a study with a goal: finds the runs of one seed that learnt identically, and differ only in their pace."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench import store
from mlagents_bench.collect import schema
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.store.series import NO_SCALARS, Series

LEARNING = (REWARD_TAG, "Environment/Episode Length", "Policy/", "Losses/")  # a game's own tags may hold timings
LEAST_SUMMARIES = 2


def added(manifest: store.Manifest, runs: pd.DataFrame, scalars: pd.DataFrame) -> pd.DataFrame:
    """The table of runs with `curve` and `curve_seconds`. Without scalars, those stay as they are."""
    if not (manifest.goal and len(scalars)) or manifest.imported:
        return runs
    rows = runs[runs["outcome"].isin(["reached", "budget"])]
    rows = rows[rows["behavior"].isin([manifest.goal["behavior"]])] if "behavior" in manifest.goal else rows
    series = schema.by_behavior(scalars[scalars["tag"].str.startswith((*LEARNING, manifest.goal["tag"]))])
    found = pd.DataFrame(index=runs.index, columns=list(schema.CURVE), dtype="string")
    for _, block in rows.groupby("seed"):
        curves = {index: _until_goal(row, series) for index, row in block.to_dict("index").items()}
        for number, group in enumerate(_alike(curves), 1):
            ends = {int(curves[index].step[-1]) for index in group}
            for index in group:
                times = dict(zip(curves[index].step.tolist(), curves[index].seconds.tolist(), strict=True))
                at_ends = {step: round(times[step], 3) for step in sorted(ends & times.keys())}
                found.loc[index] = [str(number), json.dumps(at_ends)]
    return runs.assign(**{name: found[name] for name in schema.CURVE})


def _until_goal(row: dict[Any, Any], series: dict[tuple[str, str], Series]) -> Series:
    curve = series.get((row["run"], row["behavior"] or ""), NO_SCALARS)
    order = np.lexsort((np.array(curve.tag), curve.step))
    curve = Series([curve.tag[index] for index in order], curve.step[order], curve.seconds[order], curve.value[order])
    return curve.where((curve.step <= (row["steps_to_goal"] or np.inf)) & (curve.seconds > 0))


def _alike(curves: dict[Any, Series]) -> Iterator[list[Any]]:
    """Groups of two or more, in which each curve is the start of the longest."""
    groups: list[list[Any]] = []
    for index in sorted(curves, key=lambda index: -len(curves[index].tag)):
        if len(np.unique(curves[index].step)) >= LEAST_SUMMARIES:
            home = next((group for group in groups if _starts(curves[group[0]], curves[index])), None)
            home.append(index) if home else groups.append([index])
    return (group for group in groups if group[1:])


def _starts(long: Series, short: Series) -> bool:
    end = len(short.tag)
    same_values = np.array_equal(long.value[:end], short.value, equal_nan=True)
    return same_values and np.array_equal(long.step[:end], short.step) and long.tag[:end] == short.tag
