"""Converts a trainer file from before ML-Agents 0.17, which has `default:` and one flat block per behavior.

The official converter crashes in 1.1.0, and drops the keys that were already deprecated in 0.17.
"""

from collections.abc import Sequence
from typing import Any

from mlagents_bench.errors import choose_from
from mlagents_bench.study import trainers
from mlagents_bench.study.dotted import merge, nest
from mlagents_bench.study.trainer_schema import Behavior, TrainerFile
from mlagents_bench.study.yamlfile import Document

HYPERPARAMETERS = trainers.ALGORITHMS["ppo"].hyperparameters | trainers.SAC
NEW_KEYS = {  # each flat key, and the dotted key that it has today
    **{key: key for key in Behavior.model_fields},
    **{key: f"hyperparameters.{key}" for key in HYPERPARAMETERS},
    **{key: f"network_settings.{key}" for key in ("normalize", "hidden_units", "num_layers", "vis_encode_type")},
    **{key: f"network_settings.memory.{key}" for key in ("sequence_length", "memory_size")},
    "trainer": "trainer_type",
    "gamma": "reward_signals.extrinsic.gamma",
    "curiosity_strength": "reward_signals.curiosity.strength",
    "curiosity_enc_size": "reward_signals.curiosity.encoding_size",
    "pretraining": "behavioral_cloning",
}
SWITCHES = {  # each boolean key, and the keys that count only if it is true
    "use_recurrent": ("sequence_length", "memory_size"),
    "use_curiosity": ("curiosity_strength", "curiosity_enc_size"),
}


class ConvertedDocument(Document):
    """A flat file's settings in today's layout. Its errors point at the lines of the flat file."""

    def place(self, keys: Sequence[str | int]) -> str:
        """Returns the line of a setting in its behavior's block, or else in the `default:` block."""
        block = keys[1] if len(keys) > 1 and keys[0] == "behaviors" else "default"
        for name in (block, "default"):
            place = super().place([name, *keys[-1:]])
            if place != super().place([name]):
                return place
        return super().place([block])


def is_flat(document: Document) -> bool:
    """Whether a trainer file has the flat format. Refuses an old curriculum file, which looks similar."""
    if document.data.keys() & TrainerFile.model_fields.keys():
        return False
    blocks = [block for block in document.data.values() if isinstance(block, dict)]
    if any("thresholds" in block for block in blocks):
        fix = "name the trainer file instead. A curriculum now goes into it, under environment_parameters."
        raise document.error([], "is a curriculum from before ML-Agents 0.18, and not a trainer file", fix)
    return any(block.keys() & (NEW_KEYS.keys() - Behavior.model_fields.keys()) for block in blocks)


def convert(document: Document, notices: list[str]) -> Document:
    """Returns a flat file's settings in today's layout. Appends to `notices` each key that is dropped."""
    notices.append(f"{document.path}: converted from the flat format of ML-Agents before 0.17.")
    blocks: dict[str, Any] = {name: {} if block is None else block for name, block in document.data.items()}
    for name, block in blocks.items():
        if not isinstance(block, dict):
            raise document.error([name], "must be a behavior's block of settings", "indent it under a behavior.")
        for key in block:
            if key not in NEW_KEYS and key not in SWITCHES:
                hint = choose_from(key, NEW_KEYS)
                notices.append(document.notice([name, key], f"the trainer ignores this key; {hint}"))
    default = blocks.pop("default", None)
    behaviors = {name: _convert_block((default or {}) | block) for name, block in blocks.items()}
    data: dict[str, Any] = {"behaviors": behaviors}
    if default is not None:
        # In a flat file, a behavior's section replaced the default one. default_settings is merged instead, so it is
        # kept only if merging would change no behavior.
        default_settings = _convert_block(default)
        if all(merge(default_settings, settings) == settings for settings in behaviors.values()):
            data["default_settings"] = default_settings
    return ConvertedDocument(document.path, data, document.root)


def _convert_block(block: dict[str, Any]) -> dict[str, Any]:
    # One `default:` block served every algorithm, so it may hold hyperparameters that this one lacks.
    algorithm = trainers.algorithm(str(block.get("trainer", "ppo")))
    dropped = HYPERPARAMETERS.keys() - algorithm.hyperparameters.keys()
    for switch, keys in SWITCHES.items():
        if not block.get(switch):
            dropped.update(keys)
    dotted: dict[str, Any] = {"network_settings.memory": {}} if block.get("use_recurrent") else {}
    dotted |= {NEW_KEYS[key]: value for key, value in block.items() if key in NEW_KEYS and key not in dropped}
    settings: Any = nest(dotted)
    if isinstance(settings.get("self_play"), dict):
        renamed = {"play_against_current_self_ratio": "play_against_latest_model_ratio"}
        settings["self_play"] = {renamed.get(key, key): value for key, value in settings["self_play"].items()}
    return dict(settings)
