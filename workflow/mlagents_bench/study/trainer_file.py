"""Reads a user's trainer file."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench.study import checks, flat_format, trainer_values, yamlfile
from mlagents_bench.study.trainer_schema import LENIENT, TrainerFile

# Each run sets these itself. Restarts are not allowed, since they would hide a crash.
REPLACED = {
    "env_settings": (
        *("env_path", "base_port", "seed"),
        *("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"),
    ),
    "engine_settings": ("no_graphics", "no_graphics_monitor"),
    "checkpoint_settings": ("run_id", "results_dir", "resume", "load_model", "force", "inference", "train_model"),
}
OWN_ARGUMENTS = {"--mlagents-port": True, "-nographics": False, "-logfile": True}  # and whether a value may follow


@dataclass(frozen=True)
class Checked:
    document: yamlfile.Document
    settings: dict[str, Any]  # checked and typed, without what is replaced or ignored
    notices: list[str]


def read(path: Path) -> Checked:
    document = yamlfile.read(path, repeats=True)
    notices = [*document.notices, *trainer_values.differences(document)]
    if flat_format.is_flat(document):
        document = flat_format.convert(document, notices)
    settings = _typed(document, _unshared(document.data), notices)
    if not settings.get("behaviors") and "default_settings" not in settings:
        raise document.error([], "names no behavior", "add `behaviors:` or `default_settings:`.")
    if (device := settings.pop("torch_settings", {}).get("device", "cpu")) not in ("cpu", "cpu:0"):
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
    if arguments := settings.get("env_settings", {}).get("env_args"):
        settings["env_settings"]["env_args"], own = _without_own(arguments)
        replaced += [f"{argument} in env_settings.env_args" for argument in own]
    if "environment_parameters" in settings:
        settings["environment_parameters"] = trainer_values.parameters(settings["environment_parameters"])
    if replaced:
        notices.append(f"{path}: replaced for each run: {', '.join(replaced)}.")
    return Checked(document, settings, notices)


def _without_own(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The player's arguments that stay, and those that each run sets itself."""
    kept, own = [], []
    for before, argument in itertools.pairwise(["", *arguments]):
        if argument.lower() in OWN_ARGUMENTS:
            own.append(argument)
        elif not OWN_ARGUMENTS.get(before.lower()) or (argument.startswith("-") and argument != "-"):
            kept.append(argument)
    return kept, own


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
    if refused := [error for error in errors if not (_is_ignored(error) or trainer_values.instead(error))]:
        raise checks.worded(TrainerFile, refused, document)
    for error in errors:
        *parents, key = keys = checks.keys_of(error)
        holder: Any = data
        for parent in parents:
            holder = holder[parent]
        if taken := trainer_values.instead(error):
            holder[key], words = taken
        else:
            del holder[key]
            words = f"the trainer ignores this key; {checks.explain(TrainerFile, error)[1]}"
        notices.append(f"{document.place(keys)}: {'.'.join(map(str, keys))}: {words}")
    return _typed(document, data, notices)


def _unshared(value: Any) -> Any:
    """A copy in which an anchor's mapping is no longer one object in several places."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value
