"""The algorithms, which `trainer_type` names, and the trainers: the code that learns, each on a stack."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import Field

from mlagents_bench.contract import MLAGENTS, Settings
from mlagents_bench.study.checks import FITS_COLUMN, NOT_BOOLEAN, Chance, Count, Integer, Number

DEFAULT_BUFFER = 10_240  # ML-Agents' buffer_size for PPO and POCA
LEAST_CYCLES = 3  # whole collect-and-update cycles that a rate must span, after the first update
Limit = Literal["several players", "editor", "curriculum"]


class Algorithm(NamedTuple):
    hyperparameters: dict[str, Any]  # their types
    only: Settings | None = None  # if it reads less than ML-Agents does: every setting that it reads, with its default
    discrete_only: bool = False
    is_plugin: bool = False  # only its own stack knows its hyperparameters


class Trainer(NamedTuple):
    name: str  # of its module in harness/trainers. The tables call it `framework`.
    title: str
    stack: str  # the name of its pins in workflow/envs
    algorithms: tuple[str, ...]
    lacks: tuple[Limit, ...] = ()
    can_pause: bool = False  # to evaluate while it trains


Schedule = Literal["constant", "linear"]
COMMON = {"batch_size": Count, "buffer_size": Count, "learning_rate": Number}
SCHEDULED = COMMON | {"learning_rate_schedule": Schedule}
ON_POLICY = SCHEDULED | {"beta": Number, "beta_schedule": Schedule, "epsilon": Number, "epsilon_schedule": Schedule}
ON_POLICY |= {"lambd": Number, "num_epoch": Count}
HEATUP, RATIO = Annotated[Integer, FITS_COLUMN], Annotated[float, Field(gt=0), NOT_BOOLEAN]
SAC = SCHEDULED | {"buffer_init_steps": HEATUP, "tau": Number, "steps_per_update": RATIO, "save_replay_buffer": bool}
SAC |= {"init_entcoef": Number, "reward_signal_steps_per_update": Number}
DQN = COMMON | {"buffer_init_steps": HEATUP, "steps_per_update": RATIO, "target_update_period": Count}
DQN |= {"epsilon_start": Chance, "epsilon_end": Chance, "epsilon_decay_steps": Count}
DQN_SETTINGS = {
    "hyperparameters": {
        **{"batch_size": 64, "buffer_size": 100_000, "buffer_init_steps": 1000, "learning_rate": 1e-3},
        **{"steps_per_update": 1, "target_update_period": 100},
        **{"epsilon_start": 1.0, "epsilon_end": 0.01, "epsilon_decay_steps": 10_000},
    },
    "network_settings": {"hidden_units": 128, "num_layers": 2},
    "reward_signals": {"extrinsic": {"gamma": 0.99}},
    **{"trainer_type": "tf_agents_dqn", "max_steps": 500_000, "summary_freq": 50_000},
}
ALGORITHMS = {
    "ppo": Algorithm(ON_POLICY | {"shared_critic": bool}),
    "sac": Algorithm(SAC),
    "poca": Algorithm(ON_POLICY),
    "tf_agents_dqn": Algorithm(DQN, only=DQN_SETTINGS, discrete_only=True),
}
TRAINERS = [
    Trainer(MLAGENTS, "ML-Agents", stack="mlagents", algorithms=("ppo", "sac", "poca")),
    Trainer("tf_agents", "TF-Agents", "tf_agents", ("tf_agents_dqn",), get_args(Limit), can_pause=True),
]


def algorithm(kind: str) -> Algorithm:
    return ALGORITHMS.get(kind, Algorithm({}, is_plugin=True))


def trainer_for(behavior: Settings) -> Trainer:
    """The first that has its algorithm. Any other is a plugin of ML-Agents."""
    kind = behavior.get("trainer_type") or "ppo"
    return next((trainer for trainer in TRAINERS if kind in trainer.algorithms), TRAINERS[0])


def is_on_policy(behavior: Settings) -> bool:
    return behavior.get("trainer_type", "ppo") in ("ppo", "poca")


def amount(behavior: Settings, key: str) -> float:
    """A hyperparameter or a size of the network, or else ML-Agents' default. A plugin's settings may hold anything."""
    defaults = {"batch_size": 1024 if is_on_policy(behavior) else 128, "num_epoch": 3, "steps_per_update": 1}
    defaults |= {"hidden_units": 128, "num_layers": 2}
    given = (behavior.get("hyperparameters" if key in SAC | ON_POLICY else "network_settings") or {}).get(key)
    return given if isinstance(given, int | float) and given > 0 else defaults[key]


def named(name: str) -> Trainer:
    """Stored results may name one that this release lacks."""
    return next((trainer for trainer in TRAINERS if trainer.name == name), Trainer(name, name, "", ()))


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
