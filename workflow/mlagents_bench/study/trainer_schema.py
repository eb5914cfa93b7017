"""The keys of a trainer file, as mlagents 1.1.0 has them. A test compares them with the trainer's own classes.

Those that only one of trainers.py reads are marked.

Every key is optional here and nothing is defaulted: what the user leaves out, the trainer decides.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from mlagents_bench.study.checks import FITS_COLUMN, FITS_FLOAT, NOT_BOOLEAN, Integer, Model, Number

MOST_PLAYERS = 256
Count = Annotated[int, Field(ge=1), NOT_BOOLEAN]
Limit = Annotated[Count, FITS_FLOAT]
Amount = Annotated[int, Field(ge=1), NOT_BOOLEAN, FITS_COLUMN]
Steps = Annotated[int, Field(ge=0), NOT_BOOLEAN, FITS_COLUMN]
CountOrZero = Annotated[int, Field(ge=0), NOT_BOOLEAN]
Players = Annotated[int, Field(ge=1, le=MOST_PLAYERS), NOT_BOOLEAN]
Areas = Annotated[int, Field(ge=1, le=10_000), NOT_BOOLEAN]
Pixels = Annotated[int, Field(ge=1, le=8192), NOT_BOOLEAN]
TimeScale = Annotated[float, Field(ge=1), NOT_BOOLEAN]  # Unity raises anything lower to 1
Chance = Annotated[float, Field(ge=0, le=1), NOT_BOOLEAN]
Schedule = Literal["constant", "linear"]

COMMON = {"batch_size", "buffer_size", "learning_rate", "learning_rate_schedule"}
ON_POLICY = COMMON | {"beta", "epsilon", "lambd", "num_epoch", "beta_schedule", "epsilon_schedule"}
SAC = {"buffer_init_steps", "tau", "steps_per_update", "save_replay_buffer", "init_entcoef"}
HYPERPARAMETERS = {
    "ppo": ON_POLICY | {"shared_critic"},
    "poca": ON_POLICY,
    "sac": COMMON | SAC | {"reward_signal_steps_per_update"},
}
# Under these keys the trainer passes over an unknown key without a word. Elsewhere it refuses one.
LENIENT = {"network_settings", "memory", "self_play", "behavioral_cloning", "torch_settings"}


class Hyperparameters(Model):
    batch_size: Count | None = None
    buffer_size: Count | None = None
    learning_rate: Number | None = None
    learning_rate_schedule: Schedule | None = None
    beta: Number | None = None
    beta_schedule: Schedule | None = None
    epsilon: Number | None = None
    epsilon_schedule: Schedule | None = None
    lambd: Number | None = None
    num_epoch: Count | None = None
    shared_critic: bool | None = None
    buffer_init_steps: Annotated[int, NOT_BOOLEAN, FITS_COLUMN] | None = None
    tau: Number | None = None
    steps_per_update: Annotated[float, Field(gt=0), NOT_BOOLEAN] | None = None
    save_replay_buffer: bool | None = None
    init_entcoef: Number | None = None
    reward_signal_steps_per_update: Number | None = None
    # tf_agents_dqn
    target_update_period: Count | None = None
    epsilon_start: Chance | None = None
    epsilon_end: Chance | None = None
    epsilon_decay_steps: Count | None = None


class Memory(Model):
    sequence_length: Count | None = None
    memory_size: Count | None = None


class Network(Model):
    normalize: bool | None = None
    hidden_units: Count | None = None
    num_layers: Integer | None = None
    vis_encode_type: Literal["fully_connected", "match3", "simple", "nature_cnn", "resnet"] | None = None
    memory: Memory | None = None
    goal_conditioning_type: Literal["hyper", "none"] | None = None
    deterministic: bool | None = None


class Signal(Model):
    gamma: Number | None = None
    strength: Number | None = None
    network_settings: Network | None = None
    encoding_size: Count | None = None


class LearntSignal(Signal):
    learning_rate: Number | None = None


class Gail(LearntSignal):
    use_actions: bool | None = None
    use_vail: bool | None = None
    demo_path: str | None = None


class Signals(Model):
    extrinsic: Signal | None = None
    curiosity: LearntSignal | None = None
    rnd: LearntSignal | None = None
    gail: Gail | None = None


class SelfPlay(Model):
    save_steps: CountOrZero | None = None
    team_change: CountOrZero | None = None
    swap_steps: CountOrZero | None = None
    window: Count | None = None
    play_against_latest_model_ratio: Number | None = None
    initial_elo: Number | None = None


class Cloning(Model):
    demo_path: str | None = None
    steps: Integer | None = None
    strength: Number | None = None
    samples_per_update: Integer | None = None
    num_epoch: CountOrZero | None = None  # 0 leaves each of these two to the behavior's own
    batch_size: CountOrZero | None = None


class Behavior(Model):
    trainer_type: Literal["ppo", "sac", "poca", "tf_agents_dqn"] | None = None
    hyperparameters: Hyperparameters | None = None
    network_settings: Network | None = None
    reward_signals: Signals | None = None
    init_path: str | None = None
    checkpoint_interval: Count | None = None
    keep_checkpoints: Integer | None = None
    even_checkpoints: bool | None = None
    max_steps: Limit | None = None
    time_horizon: Count | None = None
    summary_freq: Count | None = None
    threaded: bool | None = None
    self_play: SelfPlay | None = None
    behavioral_cloning: Cloning | None = None


class EnvSettings(Model):
    env_path: str | None = None
    env_args: list[str] | None = None
    base_port: Integer | None = None
    num_envs: Players | None = None
    num_areas: Areas | None = None
    timeout_wait: Amount | None = None
    seed: Integer | None = None
    max_lifetime_restarts: Integer | None = None
    restarts_rate_limit_n: Integer | None = None
    restarts_rate_limit_period_s: Integer | None = None


class EngineSettings(Model):
    width: Pixels | None = None
    height: Pixels | None = None
    quality_level: Integer | None = None
    time_scale: TimeScale | None = None
    target_frame_rate: Integer | None = None
    capture_frame_rate: Integer | None = None
    no_graphics: bool | None = None
    no_graphics_monitor: bool | None = None


class CheckpointSettings(Model):
    run_id: Any = None
    initialize_from: Any = None
    load_model: bool | None = None
    resume: bool | None = None
    force: bool | None = None
    train_model: bool | None = None
    inference: bool | None = None
    results_dir: Any = None


class TorchSettings(Model):
    device: str | None = None


class TrainerFile(Model):
    default_settings: Behavior | None = None
    behaviors: dict[str, Behavior] | None = None
    env_settings: EnvSettings | None = None
    engine_settings: EngineSettings | None = None
    environment_parameters: dict[str, JsonValue] | None = None
    checkpoint_settings: CheckpointSettings | None = None
    torch_settings: TorchSettings | None = None
    debug: bool | None = None
