"""Finds the runs of one seed that learnt identically and differ only in speed, so that they compare as pairs."""

import json
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis.curves import Curves, filled_rows
from mlagents_bench.collect import schema
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.store.series import Series

# Only these tags must be equal. A game's own tags may hold timings, which always differ.
LEARNING_TAGS = (REWARD_TAG, "Environment/Episode Length", "Policy/", "Losses/")
MIN_SUMMARIES = 2


def identical_curves(manifest: store.Manifest, runs: pd.DataFrame, curves: Curves) -> pd.DataFrame:
    """Returns the columns `curve` and `curve_seconds` for those rows of `runs` that have an identical partner.

    `curve` numbers the groups of identical runs within a seed. `curve_seconds` is JSON: the run's time at the last
    step of each run of its group.
    """
    if manifest.imported or not manifest.goal:
        return pd.DataFrame()
    rows = runs[runs["outcome"].isin(["reached", "budget"])]
    if "behavior" in manifest.goal:
        rows = rows[rows["behavior"].isin([manifest.goal["behavior"]])]
    tags = (*LEARNING_TAGS, manifest.goal["tag"])
    values = {}
    for _, block in rows.groupby("seed"):
        records = {
            index: _learning_record(curves.scalars(row), tags, row.get("steps_to_goal", np.inf))
            for index, row in filled_rows(block).items()
        }
        for number, group in enumerate(_identical_groups(records), 1):
            last_steps = {int(records[index].step[-1]) for index in group}
            for index in group:
                times = dict(zip(records[index].step.tolist(), records[index].seconds.tolist(), strict=True))
                at_last_steps = {step: round(times[step], 3) for step in sorted(last_steps & times.keys())}
                values[index] = [str(number), json.dumps(at_last_steps)]
    return pd.DataFrame.from_dict(values, orient="index", columns=list(schema.CURVE))


def _learning_record(scalars: Series, tags: tuple[str, ...], last_step: float) -> Series:
    """Returns the scalars whose tag starts with one of `tags`, up to `last_step`, sorted by step and tag."""
    has_tag = np.array([tag.startswith(tags) for tag in scalars.tag], bool)
    kept = scalars.where(has_tag & (scalars.step <= last_step) & (scalars.seconds > 0))
    order = np.lexsort((np.array(kept.tag), kept.step))
    return Series([kept.tag[index] for index in order], kept.step[order], kept.seconds[order], kept.value[order])


def _identical_groups(records: dict[Any, Series]) -> list[list[Any]]:
    """Returns groups of two or more keys, in which each record is a prefix of the longest."""
    groups: list[list[Any]] = []
    for index in sorted(records, key=lambda index: -len(records[index].tag)):
        if len(np.unique(records[index].step)) < MIN_SUMMARIES:
            continue
        for group in groups:
            if _is_prefix(records[index], records[group[0]]):
                group.append(index)
                break
        else:
            groups.append([index])
    return [group for group in groups if len(group) > 1]


def _is_prefix(short: Series, long: Series) -> bool:
    end = len(short.tag)
    same_values = np.array_equal(long.value[:end], short.value, equal_nan=True)
    return same_values and np.array_equal(long.step[:end], short.step) and long.tag[:end] == short.tag
