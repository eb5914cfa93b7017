"""What best.yaml holds: the user's trainer file, plus all that the search changed or measured with."""

from pathlib import Path
from typing import Any

from mlagents_bench.planning.setup import Setup
from mlagents_bench.study import named_files
from mlagents_bench.study.factors import SETTINGS
from mlagents_bench.study.resolve import BEHAVIOR_DEFAULTS
from mlagents_bench.study.trainer_file import RENAMED, Checked

Settings = dict[str, Any]
ALWAYS_STATED = ("num_envs", "num_areas")


def settings(theirs: Checked, setup: Setup, folder: Path) -> Settings:
    """For mlagents-learn, started in `folder`. A value that the runs had too stays as the user wrote it."""
    given, written = theirs.settings, _as_written(theirs)
    measured = with_paths(setup.identity.trainer, _paths(setup, given, folder))
    in_editor = setup.identity.factors["mode"] == "editor"
    implied = _implied(measured, written, in_editor)
    parameters = measured.pop("environment_parameters", {})
    given_parameters = given.get("environment_parameters", {})
    best = _overlaid(written, given | {"environment_parameters": None}, measured, implied)
    for name, value in parameters.items():
        if value != given_parameters.get(name):
            best["environment_parameters"] = _section(best, "environment_parameters") | {name: value}
    if in_editor and _section(best, "env_settings").get("env_path"):
        best["env_settings"] = best["env_settings"] | {"env_path": None}
    if _section(best, "checkpoint_settings"):
        best["checkpoint_settings"] = _training_afresh(best["checkpoint_settings"], folder)
    return _with_trainer_types(best, measured)


def with_paths(value: Any, paths: dict[str, str]) -> Any:
    """Settings in which each file's name by content, such as files/0123.pt, is its path again."""
    if isinstance(value, dict):
        return {key: with_paths(item, paths) for key, item in value.items()}
    return paths.get(value, value) if isinstance(value, str) else value


def _section(holder: Settings, key: str) -> Settings:
    return holder[key] if isinstance(holder.get(key), dict) else {}


def _as_written(theirs: Checked) -> Settings:
    """Without what only the configuration.yaml of an old release holds, and mlagents-learn would refuse."""
    written = {key: value for key, value in theirs.document.data.items() if key not in RENAMED}
    if _section(written, "behaviors").keys() != theirs.settings["behaviors"].keys():
        written["behaviors"] = theirs.settings["behaviors"]
    return written


def _paths(setup: Setup, given: Settings, folder: Path) -> dict[str, str]:
    """The user's own words for each file where they lead to it from `folder`, and otherwise its whole path."""
    reachable = {(folder / text).resolve(): text for _, text in named_files.named_paths(given)}
    return {name: reachable.get(path, str(path)) for name, path in setup.files.items()}


def _implied(measured: Settings, written: Settings, in_editor: bool) -> Settings:
    """What need not be written, since mlagents-learn assumes it or since it only concerns our own runs.

    The device is not among it: without one, mlagents-learn takes a GPU wherever it finds one.
    """
    no_graphics = _section(measured if in_editor else written, "engine_settings").get("no_graphics", False)
    implied: Settings = {"env_settings": {"max_lifetime_restarts": 0}, "engine_settings": {"no_graphics": no_graphics}}
    for effect in SETTINGS.values():
        if effect.key not in ALWAYS_STATED:
            implied[effect.section][effect.key] = effect.default
    inherited = measured.get("default_settings", BEHAVIOR_DEFAULTS)
    return implied | {
        "default_settings": BEHAVIOR_DEFAULTS,
        "behaviors": dict.fromkeys(measured["behaviors"], inherited),
    }


def _overlaid(written: Settings, given: Settings, measured: Settings, implied: Settings) -> Settings:
    """`written`, changed wherever `measured` differs from its meaning: `given`, or else `implied`."""
    removed = {key for key, value in given.items() if key not in measured and value is not None}
    result = {key: value for key, value in written.items() if key not in removed}
    for key, value in measured.items():
        if isinstance(value, dict) and value:
            inner = _overlaid(_section(written, key), _section(given, key), value, _section(implied, key))
            if inner != _section(written, key):
                result[key] = inner
        elif value != given.get(key, implied.get(key, ...)):
            result[key] = value
    return result


def _training_afresh(checkpoints: Settings, folder: Path) -> Settings:
    """The runs neither resumed nor only played. If initialize_from leads nowhere from `folder`, init_path has it."""
    afresh = checkpoints | {key: False for key in ("resume", "inference") if checkpoints.get(key)}
    earlier_run = checkpoints.get("initialize_from")
    if earlier_run and not (results_folder(checkpoints, folder) / str(earlier_run)).is_dir():
        afresh["initialize_from"] = None
    return afresh


def results_folder(checkpoints: Settings, folder: Path) -> Path:
    """Where mlagents-learn keeps its runs, if it is started in `folder` with those checkpoint_settings."""
    return folder / str(checkpoints.get("results_dir") or "results")


def _with_trainer_types(best: Settings, measured: Settings) -> Settings:
    """mlagents-learn refuses hyperparameters without a trainer_type."""
    if "default_settings" in measured:
        kind = {"trainer_type": measured["default_settings"]["trainer_type"]}
        return best | {"default_settings": kind | _section(best, "default_settings")}
    behaviors = dict(best["behaviors"])
    for name, own in measured["behaviors"].items():
        if "hyperparameters" in _section(behaviors, name):
            behaviors[name] = {"trainer_type": own["trainer_type"]} | behaviors[name]
    return best | {"behaviors": behaviors}
