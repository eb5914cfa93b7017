"""Converts a trainer file from before ML-Agents 0.17: `default:` and one flat block for each behavior.

The official converter crashes in 1.1.0, and drops the keys that were already old by 0.17.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlagents_bench.errors import choose_from
from mlagents_bench.study.dotted import merge, nest
from mlagents_bench.study.trainer_schema import Behavior, Hyperparameters, TrainerFile
from mlagents_bench.study.trainers import ALGORITHMS, Algorithm
from mlagents_bench.study.yamlfile import Document

MOVED = {
    **{key: key for key in Behavior.model_fields},
    **{key: f"hyperparameters.{key}" for key in Hyperparameters.model_fields},
    **{key: f"network_settings.{key}" for key in ("normalize", "hidden_units", "num_layers", "vis_encode_type")},
    **{key: f"network_settings.memory.{key}" for key in ("sequence_length", "memory_size")},
    "trainer": "trainer_type",
    "gamma": "reward_signals.extrinsic.gamma",
    "curiosity_strength": "reward_signals.curiosity.strength",
    "curiosity_enc_size": "reward_signals.curiosity.encoding_size",
    "pretraining": "behavioral_cloning",
}
SWITCHES = {
    "use_recurrent": ("sequence_length", "memory_size"),
    "use_curiosity": ("curiosity_strength", "curiosity_enc_size"),
}


@dataclass(frozen=True)
class Converted(Document):
    """Its errors point at the lines of the flat file."""

    def place(self, keys: Sequence[str | int]) -> str:
        block = keys[1] if len(keys) > 1 and keys[0] == "behaviors" else "default"
        own, inherited = (super(Converted, self).place([name, *keys[-1:]]) for name in (block, "default"))
        return inherited if own == super().place([block]) and inherited != super().place(["default"]) else own


def is_flat(document: Document) -> bool:
    blocks = [block for block in document.data.values() if isinstance(block, dict)]
    if document.data.keys() & TrainerFile.model_fields.keys():
        return False
    if any("thresholds" in block for block in blocks):
        fix = "name the trainer file. A curriculum now goes into it, under environment_parameters."
        raise document.error([], "is a curriculum from before ML-Agents 0.18, and not a trainer file", fix)
    return any(block.keys() & (MOVED.keys() - Behavior.model_fields.keys()) for block in blocks)


def convert(document: Document, notices: list[str]) -> Document:
    notices.append(f"{document.path}: converted from the flat format of ML-Agents before 0.17.")
    blocks: dict[str, Any] = {name: {} if block is None else block for name, block in document.data.items()}
    for name, block in blocks.items():
        if not isinstance(block, dict):
            raise document.error([name], "should be a behavior's block of settings", "indent it under a behavior.")
        for key in [key for key in block if key not in MOVED and key not in SWITCHES]:
            hint = choose_from(key, MOVED)
            notices.append(f"{document.place([name, key])}: {name}.{key}: the trainer ignores this key; {hint}")
    default = blocks.pop("default", None)
    data: dict[str, Any] = {"behaviors": {name: _behavior((default or {}) | block) for name, block in blocks.items()}}
    if default is not None:
        data["default_settings"] = _behavior(default)
        # A flat block replaced what default_settings would be merged into it. Such defaults serve no other behavior.
        if any(merge(data["default_settings"], own) != own for own in data["behaviors"].values()):
            del data["default_settings"]
    return Converted(document.path, data, document.root)


def _behavior(flat: dict[str, Any]) -> dict[str, Any]:
    switched_off = {key for switch, keys in SWITCHES.items() if not flat.get(switch) for key in keys}
    own = ALGORITHMS.get(str(flat.get("trainer", "ppo")), Algorithm({})).hyperparameters.keys()
    other_algorithms = Hyperparameters.model_fields.keys() - own  # one `default:` served them all
    moved = {MOVED[key]: value for key, value in flat.items() if key in MOVED.keys() - switched_off - other_algorithms}
    settings: Any = nest(({"network_settings.memory": {}} if flat.get("use_recurrent") else {}) | moved)
    if isinstance(self_play := settings.get("self_play"), dict):
        renamed = {"play_against_current_self_ratio": "play_against_latest_model_ratio"}
        settings["self_play"] = {renamed.get(key, key): value for key, value in self_play.items()}
    return dict(settings)
