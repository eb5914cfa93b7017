"""The algorithms that `trainer_type` can name, and the trainers that implement them."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, get_args

from mlagents_bench.contract import MLAGENTS, Settings
from mlagents_bench.study import sb3_schema, trainer_defaults
from mlagents_bench.study.checks import FITS_INT64, Count, Integer, Number, Positive, Probability

DEFAULT_BUFFER: int = trainer_defaults.ON_POLICY["buffer_size"]
LEAST_CYCLES = 3  # whole collect-and-update cycles that a throughput measurement must span, after the first update
Feature = Literal["several players", "editor", "curriculum"]


class Algorithm(NamedTuple):
    """What one `trainer_type` accepts."""

    hyperparameters: dict[str, Any]  # the type of each
    supported: Settings | None = None  # if it reads fewer settings than ML-Agents: all of them, with their defaults
    discrete_only: bool = False
    heatup: str = "buffer_init_steps"  # the hyperparameter behind the factor `heatup_steps`, if it has that one
    standalone: bool = False  # it shares no hyperparameter's value with another algorithm, even under the same name
    is_plugin: bool = False  # only the user's own stack knows its hyperparameters


class Trainer(NamedTuple):
    """A library that trains, such as ML-Agents or TF-Agents."""

    name: str  # of its module in harness/trainers. The tables call this `framework`.
    title: str
    stack: str  # the name of its pins in workflow/envs
    algorithms: tuple[str, ...]
    lacks: tuple[Feature, ...] = ()
    can_pause: bool = False  # to evaluate during training
    takes_every_core: bool = False  # as PyTorch does when it is left alone

    def default_threads(self, cpus: int, cores: int) -> int:
        """Returns its compute threads on so many hardware threads and physical cores. The second rule is ML-Agents'."""
        return cores if self.takes_every_core else max(1, min(4, cpus // 2))


OLDEST_MLAGENTS = (0, 30)
Schedule = Literal["constant", "linear"]
COMMON = {"batch_size": Count, "buffer_size": Count, "learning_rate": Number}
SCHEDULED = COMMON | {"learning_rate_schedule": Schedule}
ON_POLICY = SCHEDULED | {"beta": Number, "beta_schedule": Schedule, "epsilon": Number, "epsilon_schedule": Schedule}
ON_POLICY |= {"lambd": Number, "num_epoch": Count}
HeatupSteps = Annotated[Integer, FITS_INT64]
SAC = SCHEDULED | {"buffer_init_steps": HeatupSteps, "tau": Number, "steps_per_update": Positive}
SAC |= {"save_replay_buffer": bool, "init_entcoef": Number, "reward_signal_steps_per_update": Number}
DQN = COMMON | {"buffer_init_steps": HeatupSteps, "steps_per_update": Positive, "target_update_period": Count}
DQN |= {"epsilon_start": Probability, "epsilon_end": Probability, "epsilon_decay_steps": Count}
DQN_SETTINGS = {
    "hyperparameters": {
        **{"batch_size": 64, "buffer_size": 100_000, "buffer_init_steps": 1000, "learning_rate": 1e-3},
        **{"steps_per_update": 1, "target_update_period": 100},
        **{"epsilon_start": 1.0, "epsilon_end": 0.01, "epsilon_decay_steps": 10_000},
    },
    "network_settings": {"hidden_units": 128, "num_layers": 2},
    "reward_signals": {"extrinsic": {"gamma": 0.99}},
    "trainer_type": "tf_agents_dqn",
    "max_steps": 500_000,
    "summary_freq": 50_000,
}
SB3_SETTINGS = {"hyperparameters": {}, "trainer_type": "sb3_ppo", "max_steps": 500_000, "summary_freq": 50_000}
SB3 = {
    kind: Algorithm(keys, SB3_SETTINGS, discrete_only=kind == "sb3_dqn", heatup="learning_starts", standalone=True)
    for kind, keys in {"sb3_ppo": sb3_schema.PPO, "sb3_sac": sb3_schema.SAC, "sb3_dqn": sb3_schema.DQN}.items()
}
ALGORITHMS = {
    "ppo": Algorithm(ON_POLICY | {"shared_critic": bool}),
    "sac": Algorithm(SAC),
    "poca": Algorithm(ON_POLICY),
    "tf_agents_dqn": Algorithm(DQN, supported=DQN_SETTINGS, discrete_only=True),
    **SB3,
}
HEATUP_KEYS = {known.heatup for known in ALGORITHMS.values()}
TRAINERS = [
    Trainer(MLAGENTS, "ML-Agents", stack="mlagents", algorithms=("ppo", "sac", "poca")),
    Trainer("tf_agents", "TF-Agents", "tf_agents", ("tf_agents_dqn",), lacks=get_args(Feature), can_pause=True),
    Trainer("sb3", "Stable-Baselines3", "sb3", tuple(SB3), get_args(Feature), can_pause=True, takes_every_core=True),
]


def algorithm(kind: str) -> Algorithm:
    """Looks up a `trainer_type`. An unknown one is taken to be a plugin of ML-Agents."""
    return ALGORITHMS.get(kind, Algorithm({}, is_plugin=True))


def trainer_for(behavior: Settings) -> Trainer:
    """Returns the trainer that implements a behavior's algorithm. For a plugin, that is ML-Agents."""
    kind = behavior.get("trainer_type") or "ppo"
    return next((trainer for trainer in TRAINERS if kind in trainer.algorithms), TRAINERS[0])


def named(name: str) -> Trainer:
    """Looks up a trainer by name. Stored results may name one that this release lacks, which gets a placeholder."""
    return next((trainer for trainer in TRAINERS if trainer.name == name), Trainer(name, name, "", ()))


def is_too_old(mlagents_version: str) -> bool:
    """Whether a release of ML-Agents is older than any that a study or mlagents-fast can train with."""
    return tuple(map(int, re.findall(r"\d+", mlagents_version)[:2])) < OLDEST_MLAGENTS


def is_on_policy(behavior: Settings) -> bool:
    """Whether a behavior trains with PPO or POCA."""
    return behavior.get("trainer_type", "ppo") in ("ppo", "poca")


def amount(behavior: Settings, key: str) -> float:
    """Returns a numeric hyperparameter or network size. If it is not a positive number, returns ML-Agents' default."""
    section = "hyperparameters" if key in SAC | ON_POLICY else "network_settings"
    given = (behavior.get(section) or {}).get(key)
    if isinstance(given, int | float) and given > 0:
        return given
    own = trainer_defaults.ON_POLICY if is_on_policy(behavior) else trainer_defaults.SAC
    default: float = (trainer_defaults.NETWORK | trainer_defaults.ON_POLICY | trainer_defaults.SAC | own)[key]
    return default


def restrict(settings: Settings, supported: Settings) -> Settings:
    """Returns exactly the keys of `supported`, with the values from `settings` where it has them.

    An empty section of `supported` stands for any keys.
    """
    if not supported:
        return dict(settings)
    return {
        key: restrict(settings.get(key, {}), default) if isinstance(default, dict) else settings.get(key, default)
        for key, default in supported.items()
    }


def unsupported(settings: Settings, supported: Settings) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yields the path of each enabled setting that `supported` lacks, with the keys that are valid in its place."""
    for key, value in settings.items():
        if key not in supported and value not in (None, False):
            yield (key,), list(supported)
        elif supported.get(key) and isinstance(value, dict):
            for keys, known in unsupported(value, supported[key]):
                yield (key, *keys), known


def share_hyperparameters(kind: str, other: str) -> bool:
    """Whether a value that was chosen for one algorithm carries over to the other, if that has the same key."""
    return kind == other or not (algorithm(kind).standalone or algorithm(other).standalone)
