"""The columns that an evaluation adds to a run's row."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mlagents_bench.contract import Evaluation, uses_self_play
from mlagents_bench.store import Manifest

QUANTILE = 0.975  # for a two-sided 95% interval
RETURNS = ["eval_return", "eval_return_low", "eval_return_high"]


def columns(evaluation: Evaluation, behavior: str) -> dict[str, Any]:
    """Returns one behavior's `eval_` columns, or the reason why the evaluation failed."""
    if not evaluation.behaviors:
        return {"eval_failure": evaluation.reason}
    if not (played := evaluation.behaviors.get(behavior)):
        return {}
    returns = np.array(played.returns)
    mean, count = returns.mean(), len(returns)
    # This is Student's t interval, since there is no distribution-free interval for a mean.
    margin = special.stdtrit(count - 1, QUANTILE) * returns.std(ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return {
        "eval_episodes": count,
        "eval_cut_episodes": played.cut,
        "eval_return": mean,
        "eval_return_low": mean - margin,
        "eval_return_high": mean + margin,
        "eval_episode_length": np.mean(played.lengths),
        "eval_actions": json.dumps({"discrete": played.discrete, "continuous": played.continuous}),
    }


def without_self_play_returns(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """Returns a copy of the runs table, with no evaluation returns for behaviors that train by self-play.

    Such a model plays against itself. What it wins on one side it loses on the other, whatever its skill.
    """
    trainers = {configuration.name: configuration.trainer for configuration in manifest.configurations}
    played = runs.dropna(subset=["eval_return", "behavior"])
    rows = zip(played.index, played["configuration"], played["behavior"], strict=True)
    against_itself = [index for index, name, behavior in rows if uses_self_play(trainers[name], behavior)]
    runs = runs.copy()
    runs.loc[against_itself, RETURNS] = np.nan
    return runs
