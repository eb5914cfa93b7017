"""The settings in which configurations differ, as text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from mlagents_bench.contract import behaviors
from mlagents_bench.store import Configuration
from mlagents_bench.study.dotted import flat

NOT_SET = "–"
GROUPS = ("trainer.", "hyperparameters.", "network_settings.")
SAID_BY_A_FACTOR = ("trainer.threaded", "trainer.hyperparameters.buffer_init_steps")
OPTIONAL = re.compile(r"\.(reward_signals\.(?!extrinsic)|memory|self_play|behavioral_cloning|init_path)")
UNUSED = "trainer.reward_signals.extrinsic.network_settings."  # ML-Agents writes these, and has no such network


def short(setting: str) -> str:
    for group in GROUPS:
        setting = setting.removeprefix(group)
    return setting


def text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:,.0f}"
    if isinstance(value, list) and value:
        return " ".join(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in value)
    return NOT_SET if value is None or value in ([], {}) else str(value)


def _settings(one: Configuration) -> dict[str, Any]:
    """The trainer's are those of its first behavior."""
    own = flat({"trainer": next(iter(behaviors(one.trainer)), {})})
    own = {key: value for key, value in own.items() if key not in SAID_BY_A_FACTOR or not one.engine}
    factors = {key: value for key, value in one.factors.items() if key != "trainer"}
    parameters = {"environment_parameters": one.trainer.get("environment_parameters") or {}}
    own = {key: value for key, value in own.items() if not key.startswith(UNUSED)}
    settings = flat((one.usual if one.engine else {}) | factors | parameters) | own
    return {key: value for key, value in settings.items() if key != SAID_BY_A_FACTOR[0]}


def between(configurations: Sequence[Configuration]) -> dict[str, list[str]]:
    """Each setting that differs, with its level in each. One whose settings are unknown makes no difference."""
    every = [{key: text(value) for key, value in _settings(one).items()} for one in configurations]
    keys = dict.fromkeys(key for settings in every for key in settings)
    levels = {key: {own.get(key, NOT_SET) for own in every if own} for key in keys}
    differing = [
        key for key in keys if len(levels[key] - ({NOT_SET} if _is_a_releases(key, configurations) else set())) > 1
    ]
    alike = all(every) and len(levels.get("trainer.trainer_type", ())) < 2
    defaulted = (key for key in differing if alike and key.startswith("trainer.") and not OPTIONAL.search(key))
    unset = dict.fromkeys(differing, NOT_SET) | dict.fromkeys(defaulted, "default")
    return {short(key): [own.get(key, unset[key]) for own in every] for key in differing}


def _is_a_releases(key: str, configurations: Sequence[Configuration]) -> bool:
    """An imported run lists every setting of its ML-Agents, so one that it lacks came with another release."""
    return not any(one.engine for one in configurations) and key.startswith("trainer.") and not OPTIONAL.search(key)
