"""In a study with no goal: the time to the best reward that all ranked runs reached.

A higher rate need not mean faster learning, so it is never the only ground for a recommendation.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import crossing, schema
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.store.series import NO_SCALARS, Series


def added(manifest: store.Manifest, runs: pd.DataFrame, scalars: pd.DataFrame) -> pd.DataFrame:
    """The table of runs with its columns of the common reward. Without scalars, those stay as they are."""
    if manifest.goal or not len(scalars):
        return runs
    found = pd.DataFrame(np.nan, runs.index, list(schema.COMMON))
    curves = _curves(Summary(manifest, runs), runs, scalars)
    if runs.loc[list(curves), "configuration"].nunique() > 1:
        for indices in _by_behavior(runs.loc[list(curves)]):
            bests = [curves[index].value.max() for index in indices]
            start = np.median([curves[index].value[0] for index in indices])
            if max(bests) > start:
                common, progress = min(bests), max(0.0, (min(bests) - start) / (max(bests) - start))
                times = [(crossing.crossing(curves[index], common) or (0, np.nan))[1] for index in indices]
                found.loc[indices] = [[common, seconds, progress] for seconds in times]
    return runs.assign(**{name: found[name] for name in schema.COMMON})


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
