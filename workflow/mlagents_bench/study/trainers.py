"""The trainers besides ML-Agents' own. A `trainer_type` chooses one, and its settings are written as a behavior's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mlagents_bench.runtimes import stack


class Other(NamedTuple):
    stack: str
    defaults: dict[str, Any]  # every setting that it reads


OTHERS = {
    "tf_agents_dqn": Other(
        "tf_agents",
        {
            "hyperparameters": {
                "batch_size": 64,
                "buffer_size": 100_000,
                "buffer_init_steps": 1000,
                "learning_rate": 1e-3,
                "steps_per_update": 1,
                "target_update_period": 100,
                "epsilon_start": 1.0,
                "epsilon_end": 0.01,
                "epsilon_decay_steps": 10_000,
            },
            "network_settings": {"hidden_units": 128, "num_layers": 2},
            "reward_signals": {"extrinsic": {"gamma": 0.99}},
            "trainer_type": "tf_agents_dqn",
            "max_steps": 500_000,
            "summary_freq": 50_000,
        },
    )
}


def stack_of(settings: dict[str, Any]) -> str:
    return OTHERS[settings["trainer_type"]].stack if settings["trainer_type"] in OTHERS else stack.MLAGENTS


def fitted(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Exactly the settings that the trainer reads."""
    return {
        key: fitted(settings.get(key, {}), default) if isinstance(default, dict) else settings.get(key, default)
        for key, default in defaults.items()
    }


def unread(settings: dict[str, Any], defaults: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """The keys of each setting that asks for something which the trainer lacks, and the keys that it has there."""
    for key, value in settings.items():
        if key not in defaults and value not in (None, False):
            yield (key,), list(defaults)
        elif key in defaults and isinstance(value, dict):
            yield from (((key, *keys), known) for keys, known in unread(value, defaults[key]))
