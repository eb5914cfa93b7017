"""The contents of the files that a search leaves."""

import optuna
import pandas as pd

from mlagents_bench import files
from mlagents_bench.collect import stored
from mlagents_bench.collect.runs import factor_columns
from mlagents_bench.store import search as account
from mlagents_bench.tuning import race, throughput_search
from mlagents_bench.tuning.log import Log
from mlagents_bench.tuning.recommendation import Recommendation
from mlagents_bench.tuning.space import Space

LEAST_TRIALS = 15  # for importances


def contents(found: account.Account, trials: bytes, best: Recommendation, fast: Recommendation) -> dict[str, bytes]:
    """Each file by its name."""
    texts = {account.ACCOUNT: files.json_text(found.model_dump()), account.DIFF: best.diff()}
    for one in (best, fast):
        texts |= {one.file: one.text, one.study_file: one.study()}
    return {name: text.encode() for name, text in texts.items()} | {account.TRIALS: trials}


def trials_csv(log: Log, space: Space) -> bytes:
    base = {name: level for name, level in space.base.items() if " " not in name}
    rows = [
        {"trial": entry.trial, "seed": entry.seed}
        | {name: getattr(entry.result, name) for name in ("outcome", "steps", "seconds")}
        | factor_columns(base | entry.changes)
        | {"stage": "rate" if entry.seed in throughput_search.SEEDS else "race"}
        | {"steps_per_second": entry.result.steady_rate}
        | {"search_seconds": entry.search_seconds, "reason": entry.result.reason, "path": entry.result.path}
        | {"cycles": entry.result.cycles}
        for entry in log.entries
    ]
    table = pd.DataFrame(rows, columns=None if rows else ["trial", "seed", "outcome", "steps", "seconds"])
    return stored.csv(table.convert_dtypes())


def importances(log: Log) -> dict[str, float]:
    """Each factor's share in what set the fastest trials apart (PED-ANOVA)."""
    study = race.rescored(log)
    trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    if len({repr(trial.params) for trial in trials}) < LEAST_TRIALS:
        return {}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    return {
        name: float(share)
        for name, share in optuna.importance.get_param_importances(study, evaluator=evaluator).items()
    }


def points(log: Log, has_goal: bool) -> list[account.Point]:
    """The runs that count towards the leader's figure."""
    return [
        account.Point(
            at=entry.search_seconds,
            value=entry.result.seconds if has_goal else entry.result.rate,
            stopped=has_goal and entry.result.outcome != "reached",
        )
        for entry in log.entries
        if (entry.seed not in throughput_search.SEEDS) == has_goal and entry.result.outcome != "failed"
        if has_goal or entry.result.steady_rate
    ]
