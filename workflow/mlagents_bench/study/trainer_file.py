"""Reads and validates a user's trainer file: the YAML file that they give to mlagents-learn."""

import itertools
import json
import posixpath
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench.contract import Settings
from mlagents_bench.study import checks, flat_format, trainer_values, trainer_yaml
from mlagents_bench.study.dotted import merge
from mlagents_bench.study.trainer_schema import LENIENT_SECTIONS, Behavior, TrainerFile
from mlagents_bench.study.trainers import ALGORITHMS
from mlagents_bench.study.yamlfile import Document

# Each run sets these itself. Players are never restarted, since a restart would hide a crash.
REPLACED = {
    "env_settings": (
        *("env_path", "base_port", "seed"),
        *("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s"),
    ),
    "engine_settings": ("no_graphics", "no_graphics_monitor"),
    "checkpoint_settings": ("run_id", "results_dir", "resume", "load_model", "force", "inference", "train_model"),
}
# results_dir is still read, because initialize_from is relative to it.
UNUSED = {(section, key) for section, keys in REPLACED.items() for key in keys if key != "results_dir"}
RENAMED = ("parameter_randomization", "curriculum")  # sections that became environment_parameters in 0.18
# The player's arguments that each run sets itself, and whether a value follows each.
RESERVED_ARGUMENTS = {"--mlagents-port": True, "-nographics": False, "-logfile": True}


@dataclass(frozen=True)
class ParsedTrainerFile:
    """A trainer file that has passed validation."""

    document: Document
    settings: Settings  # with the trainer's types, and without the keys that are replaced or ignored
    notices: list[str]


def read(path: Path, plugins: bool = False) -> ParsedTrainerFile:
    """Reads a trainer file. Raises BadInput for what mlagents-learn would refuse or misread.

    With `plugins`, unknown values of trainer_type are accepted. The probe checks them later, in the user's stack.
    """
    document = trainer_yaml.read(path)
    trainer_values.refuse_leading_zeros(document, UNUSED)
    notices = [*document.notices, *trainer_values.argument_notices(document)]
    if flat_format.is_flat(document):
        trainer_values.refuse_quoted_false(document, tuple(flat_format.SWITCHES))
        document = flat_format.convert(document, notices)

    data = json.loads(json.dumps(document.data))  # a deep copy in which no two keys share a value
    _upgrade_old_sections(data, document)
    _check_indentation(data, document)
    replaced = _pop_replaced(data)
    plugin_settings = _pop_plugin_settings(data) if plugins else {}
    data = trainer_values.Converter(document, notices).trainer_file(data)
    settings = merge(_validate(data, document, notices), plugin_settings)

    if data.get("behaviors") == {}:  # as in the configuration.yaml of a run that had no trainer file
        settings.setdefault("default_settings", {})
    if not settings.get("behaviors") and "default_settings" not in settings:
        raise document.error([], "names no behavior", "add `behaviors:` or `default_settings:`.")
    _normalize_device(settings, document)
    _apply_initialize_from(settings, document, notices)
    replaced += [f"{argument} in env_settings.env_args" for argument in _pop_reserved_arguments(settings)]
    if replaced:
        notices.append(f"{path}: each run sets these itself, so their values here are not used: {', '.join(replaced)}.")
    return ParsedTrainerFile(document, settings, notices)


def curricula(settings: Settings) -> dict[str, list[str]]:
    """Returns the lesson names of each environment parameter that has a curriculum."""
    parameters = settings.get("environment_parameters")
    return {
        parameter: [str(lesson.get("name")) for lesson in value["curriculum"] if isinstance(lesson, dict)]
        for parameter, value in (parameters.items() if isinstance(parameters, dict) else ())
        if isinstance(value, dict) and isinstance(value.get("curriculum"), list)
    }


def _upgrade_old_sections(data: Settings, document: Document) -> None:
    """Rewrites, in place, what older releases of ML-Agents put into a run's configuration.yaml."""
    behaviors = data.get("behaviors")
    if isinstance(behaviors, dict) and behaviors.keys() == {"args", "dictitems"}:  # 0.25 dumped a Python object
        data["behaviors"] = behaviors["dictitems"]
    for key in RENAMED:
        if data.pop(key, None) is not None:
            fix = "move it under environment_parameters. In 0.18, `python -m mlagents.trainers.upgrade_config` does so."
            raise document.error([key], "this section is from before ML-Agents 0.18", fix)


def _check_indentation(data: Settings, document: Document) -> None:
    """Refuses a behavior's settings that were pasted without `behaviors:`, or without the behavior's name."""
    for key, value in data.items():
        if key not in TrainerFile.model_fields and isinstance(value, dict) and value.keys() & Behavior.model_fields:
            if "behaviors" in data:
                raise document.error([key], "this behavior is outside `behaviors:`", "indent it under `behaviors:`.")
            fix = f"add the line `behaviors:` above {key}, and indent {key} and its settings under it."
            raise document.error([key], "`behaviors:` is missing above this behavior", fix)
    behaviors = data.get("behaviors")
    if isinstance(behaviors, dict) and behaviors.keys() & {"trainer_type", "hyperparameters"}:
        fix = "add a line with the agent's Behavior Name under `behaviors:`, and indent the settings under it."
        raise document.error(["behaviors"], "the behavior's name is missing above its settings", fix)


def _pop_replaced(data: Settings) -> list[str]:
    """Removes the settings that each run sets itself. Returns the dotted keys of those that had a value."""
    replaced = []
    for section, keys in REPLACED.items():
        if not isinstance(data.get(section), dict):
            continue
        for key in keys:
            if data[section].get(key) is not None:
                replaced.append(f"{section}.{key}")
            if (section, key) in UNUSED:
                data[section].pop(key, None)
    return replaced


def _pop_plugin_settings(data: Settings) -> Settings:
    """Removes and returns trainer_type and hyperparameters wherever trainer_type is a plugin's."""

    def pop(behavior: Any, inherited_type: Any) -> Settings:
        if not isinstance(behavior, dict) or not isinstance(behavior.get("hyperparameters", {}), dict):
            return {}
        kind = behavior.get("trainer_type", inherited_type)
        if not isinstance(kind, str) or kind in ALGORITHMS:
            return {}
        return {key: behavior.pop(key) for key in ("trainer_type", "hyperparameters") if key in behavior}

    popped: Settings = {"behaviors": {}}
    if default := pop(data.get("default_settings"), None):
        popped["default_settings"] = default
    if isinstance(data.get("behaviors"), dict):
        popped["behaviors"] = {name: pop(own, default.get("trainer_type")) for name, own in data["behaviors"].items()}
    return popped


def _normalize_device(settings: Settings, document: Document) -> None:
    """Keeps torch_settings only if it asks for the GPU."""
    device = settings.pop("torch_settings", {}).get("device", "cpu")
    if device in ("cuda", "cuda:0"):
        settings["torch_settings"] = {"device": "cuda"}
    elif device not in ("cpu", "cpu:0"):
        fix = "set it to cpu or cuda. To choose among GPUs, set CUDA_VISIBLE_DEVICES for the command."
        raise document.error(["torch_settings", "device"], f"the device {device!r} is not supported", fix)


def _apply_initialize_from(settings: Settings, document: Document, notices: list[str]) -> None:
    """Removes checkpoint_settings, and turns its initialize_from into each behavior's init_path as the trainer does."""
    checkpoints = settings.pop("checkpoint_settings", {})
    run = checkpoints.get("initialize_from")
    if not run:
        return
    for name, own in settings["behaviors"].items():
        given = own.get("init_path") or settings.get("default_settings", {}).get("init_path") or "checkpoint.pt"
        if PureWindowsPath(given).name == given:  # a bare file name
            own["init_path"] = posixpath.join(str(checkpoints.get("results_dir", "results")), str(run), name, given)
    if settings["behaviors"]:
        notice = f"each run starts from the checkpoints of the run {run}."
    else:
        notice = f"the file names no behavior, so nothing is loaded from the run {run}."
    notices.append(document.notice(["checkpoint_settings", "initialize_from"], notice))


def _pop_reserved_arguments(settings: Settings) -> list[str]:
    """Removes from env_args the arguments that each run sets itself, with their values. Returns their names."""
    arguments = settings.get("env_settings", {}).get("env_args")
    if not arguments:
        return []
    kept = settings["env_settings"]["env_args"] = []
    reserved = []
    for previous, argument in itertools.pairwise(["", *arguments]):
        is_option = argument.startswith("-") and argument != "-"
        if argument.lower() in RESERVED_ARGUMENTS:
            reserved.append(argument)
        elif is_option or not RESERVED_ARGUMENTS.get(previous.lower()):
            kept.append(argument)
    return reserved


def _trainer_ignores(error: ErrorDetails) -> bool:
    """Whether this is an unknown key that mlagents-learn silently ignores. It refuses all other unknown keys."""
    *parents, key = error["loc"]
    in_lenient_section = bool(parents) and parents[-1] in LENIENT_SECTIONS
    return error["type"] == "extra_forbidden" and (key == "framework" or in_lenient_section)


def _validate(data: Settings, document: Document, notices: list[str]) -> Settings:
    """Validates against the schema. Keys that the trainer ignores are dropped, each with a notice."""
    try:
        valid = TrainerFile.model_validate(data)
    except ValidationError as invalid:
        if refused := [error for error in invalid.errors() if not _trainer_ignores(error)]:
            raise checks.as_bad_input(TrainerFile, refused, document) from invalid
        for error in invalid.errors():
            keys = checks.keys_of(error)
            section: Any = data
            for parent in keys[:-1]:
                section = section[parent]
            del section[keys[-1]]
            _, hint = checks.explain(TrainerFile, error)
            notices.append(document.notice(keys, f"the trainer ignores this key; {hint}"))
        valid = TrainerFile.model_validate(data)
    # A behavior keeps its nulls, because they cancel what default_settings gives.
    behaviors = {name: own.model_dump(exclude_unset=True) for name, own in (valid.behaviors or {}).items()}
    return valid.model_dump(exclude_none=True) | {"behaviors": behaviors}
