"""The hyperparameters of Stable-Baselines3's algorithms, under SB3's own names. SB3 decides whatever is left out.

`n_envs`, `normalize`, `frame_stack` and the `lin_` schedules are as in RL Zoo's files. Where those hold Python code, as
for `policy_kwargs`, these take plain values.
"""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from mlagents_bench.contract import Settings
from mlagents_bench.study.checks import NOT_BOOLEAN, Count, InputModel, Number, Positive, Probability, Steps

LINEAR = "lin_"
AUTO = "auto"


def _positive_after_underscore(text: str) -> str:
    """Checks the number of `lin_0.001` or `auto_0.1`."""
    if text == AUTO:
        return text
    prefix, _, number = text.partition("_")
    try:
        is_valid = "_" not in number and f"{prefix}_" in (LINEAR, f"{AUTO}_") and 0 < float(number) < math.inf
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError(f"must have a positive number after the underscore, as in {text[:4].rstrip('_')}_0.001")
    return text


def _number_or_text(number: Any, text: Any, prefix: str) -> Any:
    """Returns the type of a value that is a `text` if it starts with `prefix`, and otherwise a `number`."""
    return Annotated[
        Annotated[number, Tag("[number]")] | Annotated[text, Tag("[text]")],
        Discriminator(lambda value: "[text]" if isinstance(value, str) and value.startswith(prefix) else "[number]"),
    ]


def _plain_or_mapping(plain: Any, mapping: type[InputModel]) -> Any:
    return Annotated[
        Annotated[plain, Tag("[plain]")] | Annotated[mapping, Tag("[mapping]")],
        Discriminator(lambda value: "[mapping]" if isinstance(value, dict | mapping) else "[plain]"),
    ]


def _refuse_zero(number: int) -> int:
    if not number:
        raise ValueError("must be -1, or at least 1")
    return number


PrefixedNumber = Annotated[str, AfterValidator(_positive_after_underscore)]
Scheduled = _number_or_text(Positive, PrefixedNumber, LINEAR)
NotNegative = Annotated[float, Field(ge=0), NOT_BOOLEAN]
Fraction = Annotated[float, Field(gt=0, le=1), NOT_BOOLEAN]
CountOrAll = Annotated[int, Field(ge=-1), NOT_BOOLEAN, AfterValidator(_refuse_zero)]
Layers = list[Count]


class Normalization(InputModel):
    """The arguments of VecNormalize."""

    norm_obs: bool | None = None
    norm_reward: bool | None = None
    clip_obs: Positive | None = None
    clip_reward: Positive | None = None


class PpoLayers(InputModel):
    """The hidden layers of PPO's policy and of its value function."""

    pi: Layers
    vf: Layers


class SacLayers(InputModel):
    """The hidden layers of SAC's policy and of its Q functions."""

    pi: Layers
    qf: Layers


class AnyLayers(InputModel):
    """The hidden layers of the policy, and of PPO's value function or SAC's Q functions."""

    pi: Layers | None = None
    vf: Layers | None = None
    qf: Layers | None = None


class DqnPolicy(InputModel):
    """The `policy_kwargs` of DQN."""

    net_arch: Layers | None = None
    activation_fn: Literal["Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU"] | None = None


class StochasticPolicy(DqnPolicy):
    """The `policy_kwargs` that PPO and SAC share."""

    log_std_init: Number | None = None
    use_expln: bool | None = None


class PpoPolicy(StochasticPolicy):
    """The `policy_kwargs` of PPO."""

    net_arch: _plain_or_mapping(Layers, PpoLayers) | None = None  # type: ignore[valid-type]
    ortho_init: bool | None = None
    full_std: bool | None = None


class SacPolicy(StochasticPolicy):
    """The `policy_kwargs` of SAC."""

    net_arch: _plain_or_mapping(Layers, SacLayers) | None = None  # type: ignore[valid-type]
    n_critics: Count | None = None


class AnyPolicy(PpoPolicy, SacPolicy):
    """The `policy_kwargs` of Stable-Baselines3's algorithms together."""

    net_arch: _plain_or_mapping(Layers, AnyLayers) | None = None  # type: ignore[valid-type]


COMMON: dict[str, Any] = {
    "n_envs": Count,
    "normalize": _plain_or_mapping(bool, Normalization),
    "frame_stack": Count,
    "learning_rate": Scheduled,
    "batch_size": Count,
    "gamma": Probability,
    "n_steps": Count,  # PPO's rollout, and the length of SAC's and DQN's returns
}
SDE = {"use_sde": bool, "sde_sample_freq": CountOrAll}
OFF_POLICY = COMMON | {
    "buffer_size": Count,
    "learning_starts": Steps,
    "tau": Fraction,
    "train_freq": Count,
    "gradient_steps": CountOrAll,
    "target_update_interval": Count,
}
PPO = (COMMON | SDE) | {
    "batch_size": Annotated[int, Field(ge=2), NOT_BOOLEAN],  # the advantages are normalized within a batch
    "n_epochs": Count,
    "gae_lambda": Probability,
    "clip_range": Scheduled,
    "clip_range_vf": Scheduled,
    "normalize_advantage": bool,
    "ent_coef": NotNegative,
    "vf_coef": NotNegative,
    "max_grad_norm": Positive,
    "target_kl": Positive,
    "policy_kwargs": PpoPolicy,
}
SAC = (OFF_POLICY | SDE) | {
    "ent_coef": _number_or_text(NotNegative, PrefixedNumber, AUTO),
    "target_entropy": _number_or_text(Number, Literal["auto"], AUTO),
    "use_sde_at_warmup": bool,
    "policy_kwargs": SacPolicy,
}
DQN = OFF_POLICY | {
    "exploration_fraction": Positive,
    "exploration_initial_eps": Probability,
    "exploration_final_eps": Probability,
    "max_grad_norm": Positive,
    "policy_kwargs": DqnPolicy,
}
# Where algorithms take different values under one key: a type that takes them all.
WIDEST = {
    "learning_rate": _number_or_text(Number, PrefixedNumber, LINEAR),
    "ent_coef": SAC["ent_coef"],
    "policy_kwargs": AnyPolicy,
}
# The defaults that decide what an update costs. They never go into a spec. A test compares them with SB3's own.
UPDATE_DEFAULTS: dict[str, Settings] = {
    "sb3_ppo": {"batch_size": 64, "n_epochs": 10, "n_steps": 2048},
    "sb3_sac": {"batch_size": 256, "train_freq": 1, "gradient_steps": 1},
    "sb3_dqn": {"batch_size": 32, "train_freq": 4, "gradient_steps": 1},
}


def gradient_steps_per_step(behavior: Settings) -> float:
    """Returns how many gradient steps a behavior's SB3 algorithm takes for each step."""
    given = {key: value for key, value in behavior["hyperparameters"].items() if value is not None}
    own = {"n_envs": 1} | UPDATE_DEFAULTS[behavior["trainer_type"]] | given
    if "n_epochs" in own:
        return float(own["n_epochs"] / min(own["batch_size"], own["n_steps"] * own["n_envs"]))
    return 1.0 if own["gradient_steps"] < 0 else own["gradient_steps"] / (own["train_freq"] * own["n_envs"])
