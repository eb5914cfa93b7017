"""The columns that an evaluation adds to a run's row."""

import json
from typing import Any

import numpy as np
from scipy import special

from mlagents_bench.contract import Evaluation

QUANTILE = 0.975  # for a two-sided 95% interval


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
        **(_game_columns(played.games) if played.games else {}),
    }


def _game_columns(results: list[int]) -> dict[str, Any]:
    """Returns the counts of wins, draws and losses, and the share of wins with its Clopper-Pearson interval."""
    wins, others = results.count(1), len(results) - results.count(1)
    return {
        "eval_wins": wins,
        "eval_draws": results.count(0),
        "eval_losses": results.count(-1),
        "eval_win_rate": wins / len(results),
        "eval_win_rate_low": special.betaincinv(wins, others + 1, 1 - QUANTILE) if wins else 0.0,
        "eval_win_rate_high": special.betaincinv(wins + 1, others, QUANTILE) if others else 1.0,
    }
