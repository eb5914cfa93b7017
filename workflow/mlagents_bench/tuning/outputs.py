"""What a search leaves: the trainer file to use, how it differs, the command, and the account of its trials."""

import difflib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna
import pandas as pd

from mlagents_bench import files
from mlagents_bench.collect import stored
from mlagents_bench.collect.runs import factor_columns
from mlagents_bench.planning.setup import Setup
from mlagents_bench.runtimes import own_stack
from mlagents_bench.store import search as account
from mlagents_bench.study import yamlfile
from mlagents_bench.study.factors import SETTINGS
from mlagents_bench.study.resolve import BEHAVIOR_DEFAULTS
from mlagents_bench.tuning import pace
from mlagents_bench.tuning.log import Log
from mlagents_bench.tuning.space import Space
from mlagents_bench.tuning.subject import Subject

LEAST_TRIALS = 15  # for importances
SAID_ANYWAY = ("num_envs", "num_areas")


def trainer_file(setup: Setup, theirs: dict[str, Any]) -> dict[str, Any]:
    """The run's settings without our own, and without defaults that the user's file lacks."""
    needless = {f"{effect.section}.{effect.key}": effect.default for effect in SETTINGS.values()}
    needless = {key: value for key, value in needless.items() if not key.endswith(SAID_ANYWAY)}
    needless |= {"env_settings.max_lifetime_restarts": 0, "torch_settings.device": "cpu"}

    def tidy(settings: dict[str, Any], own: Any, above: str) -> Iterator[tuple[str, Any]]:
        own = own if isinstance(own, dict) else {}
        in_behavior = above.startswith("behaviors.") and "default_settings" not in theirs
        for key, value in settings.items():
            default = BEHAVIOR_DEFAULTS.get(key, ...) if in_behavior else needless.get(above + key, ...)
            if isinstance(value, dict) and value:
                yield from [(key, inner)] if (inner := dict(tidy(value, own.get(key), f"{above}{key}."))) else []
            elif key in own or value != default or key == "trainer_type":  # hyperparameters are refused without it
                yield key, str(setup.files[value]) if isinstance(value, str) and value in setup.files else value

    return dict(tidy(setup.identity.trainer, theirs, ""))


def _text(subject: Subject, setup: Setup | None) -> str:
    """Of that trainer file, or else of the user's. Both are written alike, so that a diff shows no layout."""
    theirs = subject.loader.trainer
    settings = trainer_file(setup, theirs.settings) if setup else theirs.settings
    return yamlfile.dump(_in_order(settings, theirs.document.data))


def write_trainer_file(path: Path, subject: Subject, setup: Setup) -> None:
    files.write_text(path, _text(subject, setup))


def write_diff(folder: Path, subject: Subject, setup: Setup) -> None:
    theirs, before, after = subject.loader.trainer, _text(subject, None), _text(subject, setup)
    lines = difflib.unified_diff(
        before.splitlines(True), after.splitlines(True), theirs.document.path.name, account.BEST
    )
    files.write_text(folder / account.DIFF, "".join(lines))


def _in_order(settings: dict[str, Any], like: Any) -> dict[str, Any]:
    like = like if isinstance(like, dict) else {}
    keys = [*(key for key in like if key in settings), *(key for key in settings if key not in like)]
    return {k: _in_order(settings[k], like.get(k)) if isinstance(settings[k], dict) else settings[k] for k in keys}


def write_study(best: Path, subject: Subject, factors: dict[str, Any], name: str) -> str:
    """A study of that one configuration, for what mlagents-learn alone cannot do. Returns its command."""
    folder, beside = best.parent, subject.document.path.parent

    def moved(path: str) -> str:
        return files.way((beside / Path(path).expanduser()).resolve(), folder.resolve())

    def relocated(holder: dict[str, Any]) -> dict[str, Any]:
        environment = dict(holder.get("environment") or {})
        environment |= {key: moved(environment[key]) for key in ("build", "unity_project") if environment.get(key)}
        file, _, kind = (environment.get("gymnasium") or "").rpartition(":")
        environment |= {"gymnasium": f"{moved(file)}:{kind}"} if file.endswith(".py") else {}
        if isinstance(holder.get("stack"), dict):  # a virtual environment's Python is a link, which must stay one
            holder = holder | {"stack": {"python": str(own_stack.python_at(beside, holder["stack"]["python"]))}}
        return holder | ({"environment": environment} if environment else {})

    study = subject.study.model_dump(exclude_unset=True, include={"environment", "goal", "budget", "evaluation"})
    defaults = subject.study.defaults.model_dump(exclude_unset=True)
    study = relocated(study) | {"trainer": moved(subject.study.trainer), "seeds": 1}
    study |= {"working_folder": moved(subject.study.working_folder or ".")}
    study |= {"defaults": relocated(defaults)} if defaults else {}
    path = folder / f"{subject.document.path.stem}-{best.name}"
    files.write_text(path, yamlfile.dump(study | {"configurations": {name: relocated(factors)}}))
    return shlex.join(["mlagents-bench", "run", path.as_posix(), "--runtime", subject.setup.identity.runtime])


def write_trials(folder: Path, log: Log, space: Space) -> None:
    base = {name: level for name, level in space.base.items() if " " not in name}
    rows = [
        {"trial": entry.trial, "seed": entry.seed}
        | {name: getattr(entry.result, name) for name in ("outcome", "steps", "seconds")}
        | factor_columns(base | entry.changes)
        | {"stage": "rate" if entry.seed in pace.SEEDS else "race", "steps_per_second": entry.result.rate}
        | {"search_seconds": entry.search_seconds, "reason": entry.result.reason, "path": entry.result.path}
        for entry in log.entries
    ]
    table = pd.DataFrame(rows, columns=None if rows else ["trial", "seed", "outcome", "steps", "seconds"])
    with files.whole(folder / account.TRIALS) as part:
        part.write_bytes(stored.csv(table.convert_dtypes()))


def importances(log: Log) -> dict[str, float]:
    """Each factor's share in what set the fastest trials apart (PED-ANOVA)."""
    trials = log.study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    if len({repr(trial.params) for trial in trials}) < LEAST_TRIALS:
        return {}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    return {
        name: float(share)
        for name, share in optuna.importance.get_param_importances(log.study, evaluator=evaluator).items()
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
        if (entry.seed not in pace.SEEDS) == has_goal and entry.result.outcome != "failed"
    ]
