"""Reads a user's trainer file."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench import yamlfile
from mlagents_bench.planning import checks, flat_format
from mlagents_bench.planning.trainer_schema import LENIENT, TrainerFile

# Each run sets these itself. Restarts are not allowed, since they would hide a crash.
REPLACED = {
    "env_settings": (
        *("env_path", "base_port", "seed"),
        *("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"),
    ),
    "engine_settings": ("no_graphics", "no_graphics_monitor"),
    "checkpoint_settings": ("run_id", "results_dir", "resume", "load_model", "force", "inference", "train_model"),
}


@dataclass(frozen=True)
class Trainer:
    document: yamlfile.Document
    settings: dict[str, Any]  # checked and typed, without what is replaced or ignored
    notices: list[str]


def read(path: Path) -> Trainer:
    document = yamlfile.read(path)
    notices: list[str] = []
    if flat_format.is_flat(document):
        document = flat_format.convert(document, notices)
    settings = _typed(document, copy.deepcopy(document.data), notices)
    if not settings.get("behaviors") and "default_settings" not in settings:
        raise document.error([], "names no behavior", "add `behaviors:` or `default_settings:`.")
    if (device := settings.pop("torch_settings", {}).get("device", "cpu")) != "cpu":
        cause = f"{device!r} cannot take effect, since the trainer stack has CPU PyTorch"
        raise document.error(["torch_settings", "device"], cause, "set it to cpu, or remove it.")
    if settings.get("checkpoint_settings", {}).get("initialize_from"):
        cause = "names a run in another results folder, which a job cannot see"
        fix = "set init_path in each behavior to that run's checkpoint.pt."
        raise document.error(["checkpoint_settings", "initialize_from"], cause, fix)
    replaced = [
        f"{section}.{key}"
        for section, keys in REPLACED.items()
        for key in keys
        if settings.get(section, {}).pop(key, None) is not None
    ]
    settings.pop("checkpoint_settings", None)
    if replaced:
        notices.append(f"{path}: replaced for each run: {', '.join(replaced)}.")
    return Trainer(document, settings, notices)


def curricula(settings: dict[str, Any]) -> dict[str, list[str]]:
    """The names of the lessons of each parameter that has a curriculum."""
    return {
        parameter: [str(lesson.get("name")) for lesson in value["curriculum"] if isinstance(lesson, dict)]
        for parameter, value in settings.get("environment_parameters", {}).items()
        if isinstance(value, dict) and isinstance(value.get("curriculum"), list)
    }


def _is_ignored(error: ErrorDetails) -> bool:
    """Whether the trainer would pass over this, where it refuses the rest."""
    *parents, key = error["loc"]
    return error["type"] == "extra_forbidden" and (key == "framework" or bool(LENIENT.intersection(parents[-1:])))


def _typed(document: yamlfile.Document, data: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    try:
        valid = TrainerFile.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors()
    else:  # in a behavior, null has a meaning: it cancels what default_settings gives
        behaviors = {name: own.model_dump(exclude_unset=True) for name, own in (valid.behaviors or {}).items()}
        return valid.model_dump(exclude_none=True) | {"behaviors": behaviors}
    if refused := [error for error in errors if not _is_ignored(error)]:
        raise checks.worded(TrainerFile, refused, document)
    for error in errors:
        *parents, key = keys = checks.keys_of(error)
        holder: Any = data
        for parent in parents:
            holder = holder[parent]
        holder.pop(key, None)  # an anchor can put one mapping in several places
        fix = checks.explain(TrainerFile, error)[1]
        notices.append(f"{document.place(keys)}: {'.'.join(map(str, keys))}: the trainer ignores this key; {fix}")
    return _typed(document, data, notices)
