"""The keys of a trainer file in mlagents 1.1.0. A test compares them with the trainer's own classes.

Every key is optional and has no default here: the trainer decides whatever the user leaves out.
`Hyperparameters` has the keys of all the algorithms in trainers.py together. `hyperparameters_of` has those of one.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import JsonValue, create_model

from mlagents_bench.study import checks, sb3_schema
from mlagents_bench.study.checks import Count, InputModel, Integer, Number
from mlagents_bench.study.trainers import ALGORITHMS

# In these sections the trainer silently ignores an unknown key. Elsewhere it refuses one.
LENIENT_SECTIONS = {"network_settings", "memory", "self_play", "behavioral_cloning", "torch_settings"}


def _model(types: dict[str, Any]) -> type[InputModel]:
    fields: dict[str, Any] = {key: (kind | None, None) for key, kind in types.items()}
    return create_model("Hyperparameters", __base__=InputModel, **fields)


@cache
def hyperparameters_of(kind: str) -> type[InputModel]:
    """Returns the model of one algorithm's hyperparameters."""
    return _model(ALGORITHMS[kind].hyperparameters)


if TYPE_CHECKING:
    Hyperparameters = InputModel
    AlgorithmName = str
else:
    _types = {}
    for _known in ALGORITHMS.values():
        _types |= {key: kind for key, kind in _known.hyperparameters.items() if key not in _types}
    Hyperparameters = _model(_types | sb3_schema.WIDEST)
    AlgorithmName = Literal[tuple(ALGORITHMS)]


class Memory(InputModel):
    """The `memory` section: the settings of a recurrent network."""

    sequence_length: Count | None = None
    memory_size: Count | None = None


class Network(InputModel):
    """The `network_settings` section of a behavior or of a reward signal."""

    normalize: bool | None = None
    hidden_units: Count | None = None
    num_layers: Integer | None = None
    vis_encode_type: Literal["fully_connected", "match3", "simple", "nature_cnn", "resnet"] | None = None
    memory: Memory | None = None
    goal_conditioning_type: Literal["hyper", "none"] | None = None
    deterministic: bool | None = None


class Signal(InputModel):
    """The settings that every reward signal has."""

    gamma: Number | None = None
    strength: Number | None = None
    network_settings: Network | None = None
    encoding_size: Count | None = None


class LearntSignal(Signal):
    """A reward signal that trains a network of its own."""

    learning_rate: Number | None = None


class Gail(LearntSignal):
    """The GAIL reward signal, which learns from demonstrations."""

    use_actions: bool | None = None
    use_vail: bool | None = None
    demo_path: str | None = None


class Signals(InputModel):
    """The `reward_signals` section."""

    extrinsic: Signal | None = None
    curiosity: LearntSignal | None = None
    rnd: LearntSignal | None = None
    gail: Gail | None = None


class SelfPlay(InputModel):
    """The `self_play` section."""

    save_steps: checks.CountOrZero | None = None
    team_change: checks.CountOrZero | None = None
    swap_steps: checks.CountOrZero | None = None
    window: Count | None = None
    play_against_latest_model_ratio: Number | None = None
    initial_elo: Number | None = None


class Cloning(InputModel):
    """The `behavioral_cloning` section."""

    demo_path: str | None = None
    steps: Integer | None = None
    strength: Number | None = None
    samples_per_update: Integer | None = None
    num_epoch: checks.CountOrZero | None = None  # for these two, 0 means the behavior's own value
    batch_size: checks.CountOrZero | None = None


class Behavior(InputModel):
    """The settings of one behavior, as under `behaviors` or `default_settings` in a trainer file."""

    trainer_type: AlgorithmName | None = None
    hyperparameters: Hyperparameters | None = None
    network_settings: Network | None = None
    reward_signals: Signals | None = None
    init_path: str | None = None
    checkpoint_interval: Count | None = None
    keep_checkpoints: Integer | None = None
    even_checkpoints: bool | None = None
    max_steps: checks.LargeCount | None = None
    time_horizon: Count | None = None
    summary_freq: Count | None = None
    threaded: bool | None = None
    self_play: SelfPlay | None = None
    behavioral_cloning: Cloning | None = None


class EnvSettings(InputModel):
    """The `env_settings` section."""

    env_path: str | None = None
    env_args: list[str] | None = None
    base_port: Integer | None = None
    num_envs: checks.Players | None = None
    num_areas: checks.Areas | None = None
    timeout_wait: checks.Count64 | None = None
    seed: Integer | None = None
    max_lifetime_restarts: Integer | None = None
    restarts_rate_limit_n: Integer | None = None
    restarts_rate_limit_period_s: Integer | None = None


class EngineSettings(InputModel):
    """The `engine_settings` section."""

    width: checks.Pixels | None = None
    height: checks.Pixels | None = None
    quality_level: Integer | None = None
    time_scale: checks.TimeScale | None = None
    target_frame_rate: Integer | None = None
    capture_frame_rate: Integer | None = None
    no_graphics: bool | None = None
    no_graphics_monitor: bool | None = None


class CheckpointSettings(InputModel):
    """The `checkpoint_settings` section."""

    run_id: Any = None
    initialize_from: Any = None
    load_model: bool | None = None
    resume: bool | None = None
    force: bool | None = None
    train_model: bool | None = None
    inference: bool | None = None
    results_dir: Any = None


class TorchSettings(InputModel):
    """The `torch_settings` section."""

    device: str | None = None


class TrainerFile(InputModel):
    """A whole trainer file."""

    default_settings: Behavior | None = None
    behaviors: dict[str, Behavior] | None = None
    env_settings: EnvSettings | None = None
    engine_settings: EngineSettings | None = None
    environment_parameters: dict[str, JsonValue] | None = None
    checkpoint_settings: CheckpointSettings | None = None
    torch_settings: TorchSettings | None = None
    debug: bool | None = None
