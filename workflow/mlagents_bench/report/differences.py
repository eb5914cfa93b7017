"""Lists the settings in which configurations differ, as text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from mlagents_bench.contract import behaviors
from mlagents_bench.store import Configuration
from mlagents_bench.study.dotted import flat
from mlagents_bench.study.trainers import HEATUP_KEYS

NOT_SET = "–"
GROUPS = ("trainer.", "hyperparameters.", "network_settings.")
WARM_UP = {f"trainer.hyperparameters.{key}" for key in HEATUP_KEYS}  # in a study of ours, a factor sets it
OPTIONAL = re.compile(r"\.(reward_signals\.(?!extrinsic)|memory|self_play|behavioral_cloning|init_path)")
UNUSED = "trainer.reward_signals.extrinsic.network_settings."  # ML-Agents writes these, and has no such network


def short(setting: str) -> str:
    """Returns a dotted setting without the groups that it lies in, such as `batch_size`."""
    for group in GROUPS:
        setting = setting.removeprefix(group)
    return setting


def text(value: Any) -> str:
    """Returns a setting's value as a table shows it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:,.0f}"
    if isinstance(value, list) and value:
        return " ".join(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in value)
    return NOT_SET if value is None or value in ([], {}) else str(value)


def _settings(configuration: Configuration) -> dict[str, str]:
    """Returns its factors, and the trainer settings of its first behavior, as text under dotted keys."""
    was_trained_here = bool(configuration.engine)
    factors = {key: value for key, value in configuration.factors.items() if key != "trainer"}
    parameters = {"environment_parameters": configuration.trainer.get("environment_parameters") or {}}
    settings = flat((configuration.usual if was_trained_here else {}) | factors | parameters)
    for key, value in flat({"trainer": next(iter(behaviors(configuration.trainer)), {})}).items():
        is_said_twice = key == "trainer.threaded" or (key in WARM_UP and was_trained_here)
        if not is_said_twice and not key.startswith(UNUSED):
            settings[key] = value
    return {key: text(value) for key, value in settings.items()}


def between(configurations: Sequence[Configuration]) -> dict[str, list[str]]:
    """Returns each setting that differs, with its value in each configuration. Unknown settings make no difference."""
    every = [_settings(one) for one in configurations]
    known = [settings for settings in every if settings]
    are_imported = not any(one.engine for one in configurations)
    same_algorithm = all(every) and len({settings.get("trainer.trainer_type") for settings in known}) < 2
    differing = {}
    for key in dict.fromkeys(key for settings in known for key in settings):
        values = {settings.get(key, NOT_SET) for settings in known}
        has_default = key.startswith("trainer.") and not OPTIONAL.search(key)
        if has_default and are_imported:
            # An imported run lists every setting of its ML-Agents, so one that it lacks came with another release.
            values.discard(NOT_SET)
        if len(values) > 1:
            unset = "default" if has_default and same_algorithm else NOT_SET
            differing[short(key)] = [settings.get(key, unset) for settings in every]
    return differing
