"""Reads a user's trainer file."""

import itertools
import json
import posixpath
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench.study import checks, flat_format, trainer_values, trainer_yaml, yamlfile
from mlagents_bench.study.dotted import merge
from mlagents_bench.study.trainer_schema import LENIENT, Behavior, TrainerFile
from mlagents_bench.study.trainers import ALGORITHMS

# Each run sets these itself. Restarts are not allowed, since they would hide a crash.
REPLACED = {
    "env_settings": (
        *("env_path", "base_port", "seed"),
        *("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"),
    ),
    "engine_settings": ("no_graphics", "no_graphics_monitor"),
    "checkpoint_settings": ("run_id", "results_dir", "resume", "load_model", "force", "inference", "train_model"),
}
UNUSED = {(section, key) for section, keys in REPLACED.items() for key in keys if key != "results_dir"}
RENAMED = ("parameter_randomization", "curriculum")
OWN_ARGUMENTS = {"--mlagents-port": True, "-nographics": False, "-logfile": True}  # and whether a value may follow


@dataclass(frozen=True)
class Checked:
    document: yamlfile.Document
    settings: dict[str, Any]  # checked and typed, without what is replaced or ignored
    notices: list[str]


def read(path: Path, plugins: bool = False) -> Checked:
    """With `plugins`, any trainer_type is taken: the probe then asks the stack that has them."""
    document = trainer_yaml.read(path)
    trainer_values.refuse_leading_zeros(document, UNUSED)
    notices = [*document.notices, *trainer_values.changed_arguments(document)]
    if flat_format.is_flat(document):
        trainer_values.refuse_text_for_false(document, tuple(flat_format.SWITCHES))
        document = flat_format.convert(document, notices)
    data = _as_a_trainer_file(json.loads(json.dumps(document.data)), document)  # a copy in which nothing is shared
    _check_behaviors(data, document)
    replaced = _remove_unused(data)
    unchecked = _of_plugins(data) if plugins else {}
    converter = trainer_values.Converter(document)
    data = converter.trainer_file(data)
    notices += converter.notices
    settings = merge(_typed(document, data, notices), unchecked)
    if data.get("behaviors") == {}:  # as mlagents-learn writes it when it had no trainer file
        settings.setdefault("default_settings", {})
    if not settings.get("behaviors") and "default_settings" not in settings:
        raise document.error([], "names no behavior", "add `behaviors:` or `default_settings:`.")
    if _device(settings.pop("torch_settings", {}).get("device", "cpu"), document) == "cuda":
        settings["torch_settings"] = {"device": "cuda"}
    notices += _initialized(settings, document)
    settings.pop("checkpoint_settings", None)
    if arguments := settings.get("env_settings", {}).get("env_args"):
        settings["env_settings"]["env_args"], own = _without_own(arguments)
        replaced += [f"{argument} in env_settings.env_args" for argument in own]
    if replaced:
        notices.append(f"{path}: replaced for each run: {', '.join(replaced)}.")
    return Checked(document, settings, notices)


def _as_a_trainer_file(data: dict[str, Any], document: yamlfile.Document) -> dict[str, Any]:
    """The configuration.yaml of an older release is not quite one."""
    if isinstance(pickled := data.get("behaviors"), dict) and pickled.keys() == {"args", "dictitems"}:  # 0.25
        data["behaviors"] = pickled["dictitems"]
    for key in (key for key in RENAMED if key in data):
        if data.pop(key) is not None:
            fix = "write it under environment_parameters, as `python -m mlagents.trainers.upgrade_config` of 0.18 does."
            raise document.error([key], "is from before ML-Agents 0.18", fix)
    return data


def _check_behaviors(data: dict[str, Any], document: yamlfile.Document) -> None:
    """Names the level that is missing, where a behavior's settings were pasted without all that stands above them."""
    for key, value in data.items():
        if key not in TrainerFile.model_fields and isinstance(value, dict) and value.keys() & Behavior.model_fields:
            if "behaviors" in data:
                raise document.error([key], "is a behavior outside `behaviors:`", "indent it under `behaviors:`.")
            fix = f"add the line `behaviors:` above {key}, and indent {key} and its settings under it."
            raise document.error([key], "is a behavior, and `behaviors:` is missing above it", fix)
    if isinstance(behaviors := data.get("behaviors"), dict) and behaviors.keys() & {"trainer_type", "hyperparameters"}:
        fix = "add a line with the agent's Behavior Name under `behaviors:`, and indent the settings under it."
        raise document.error(["behaviors"], "the behavior's name is missing above its settings", fix)


def _remove_unused(data: dict[str, Any]) -> list[str]:
    """Returns the settings that the file gives, and that each run replaces."""
    replaced = []
    for section, keys in REPLACED.items():
        given = data[section] if isinstance(data.get(section), dict) else {}
        replaced += [f"{section}.{key}" for key in keys if given.get(key) is not None]
        for key in keys:
            if (section, key) in UNUSED:
                given.pop(key, None)
    return replaced


def _of_plugins(data: dict[str, Any]) -> dict[str, Any]:
    """Takes the algorithm and the hyperparameters out of each behavior whose trainer_type we do not know."""

    def taken(own: Any, inherited: Any = None) -> dict[str, Any]:
        kind = own.get("trainer_type", inherited) if isinstance(own, dict) else None
        known = not isinstance(kind, str) or kind in ALGORITHMS or not isinstance(own.get("hyperparameters", {}), dict)
        return {} if known else {key: own.pop(key) for key in ("trainer_type", "hyperparameters") if key in own}

    default, named = taken(data.get("default_settings")), data.get("behaviors")
    found = (
        {name: taken(own, default.get("trainer_type")) for name, own in named.items()}
        if isinstance(named, dict)
        else {}
    )
    return {"behaviors": found} | ({"default_settings": default} if default else {})


def _device(named: str, document: yamlfile.Document) -> str:
    if named not in ("cpu", "cpu:0", "cuda", "cuda:0"):
        fix = "set it to cpu or cuda. To choose among GPUs, set CUDA_VISIBLE_DEVICES for the command."
        raise document.error(["torch_settings", "device"], f"{named!r} is no device that a run can be given", fix)
    return named.removesuffix(":0")


def _initialized(settings: dict[str, Any], document: yamlfile.Document) -> list[str]:
    """Turns initialize_from into each behavior's init_path, as mlagents-learn does. Returns a notice."""
    checkpoints, keys = settings.get("checkpoint_settings", {}), ["checkpoint_settings", "initialize_from"]
    if not (run := checkpoints.get("initialize_from")):
        return []
    for name, own in settings["behaviors"].items():
        given = own.get("init_path") or settings.get("default_settings", {}).get("init_path") or "checkpoint.pt"
        if PureWindowsPath(given).name == given:
            own["init_path"] = posixpath.join(str(checkpoints.get("results_dir", "results")), str(run), name, given)
    does = "each run starts from the checkpoints of" if settings["behaviors"] else "as no behavior is named, none loads"
    return [f"{document.place(keys)}: initialize_from: {does} the run {run}."]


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
    if refused := [error for error in errors if not _is_ignored(error)]:
        raise checks.worded(TrainerFile, refused, document)
    for error in errors:
        *parents, key = keys = checks.keys_of(error)
        holder: Any = data
        for parent in parents:
            holder = holder[parent]
        del holder[key]
        words = f"the trainer ignores this key; {checks.explain(TrainerFile, error)[1]}"
        notices.append(f"{document.place(keys)}: {'.'.join(map(str, keys))}: {words}")
    return _typed(document, data, notices)
