"""The one table of factors. It gives the schema, the checks, the spec, the columns and the report's command."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import Discriminator, Field, JsonValue, Tag

from mlagents_bench.study.checks import NOT_BOOLEAN, Amount, Areas, Model, Pixels, Players, Steps, TimeScale
from mlagents_bench.study.environment import EnvironmentKeys, Location
from mlagents_bench.study.trainer_schema import Behavior


@dataclass(frozen=True)
class Effect:
    """Where a factor goes. resolve.py deals with those that are neither one setting nor for the job."""

    section: str = ""  # with `key`: it is this setting of the trainer file, and mlagents-learn's flag of that name
    key: str = ""
    default: Any = None  # written into every spec, so a new factor has none: it would retrain every stored run
    job: bool = False  # it goes into the spec's `factors`, for the harness or the launcher to read
    unity_only: bool = False


def _env(key: str, default: Any = None, unity_only: bool = False) -> Effect:
    return Effect("env_settings", key, default, unity_only=unity_only)


def _engine(key: str, default: Any = None) -> Effect:
    return Effect("engine_settings", key, default, unity_only=True)


JOB, UNITY_ONLY = Effect(job=True), Effect(unity_only=True)


class OwnStack(Model):
    python: Location
    """The Python of your own environment with ML-Agents in it, or that environment's folder."""


Stack = Annotated[
    Annotated[Literal["mlagents", "mlagents-cuda"], Tag("[shipped]")] | Annotated[OwnStack, Tag("[own]")],
    Discriminator(lambda value: "[own]" if isinstance(value, dict | OwnStack) else "[shipped]"),
]


class Factors(Model):
    mode: Annotated[Literal["player", "editor"] | None, JOB] = None
    """Train against a built player, or against a batch-mode Editor in play mode."""
    graphics: Annotated[bool | None, UNITY_ONLY] = None
    """Whether the players draw, under Xvfb."""
    envs: Annotated[Players | None, _env("num_envs", 1)] = None
    """The number of players (--num-envs)."""
    areas: Annotated[Areas | None, _env("num_areas", 1)] = None
    """The number of training areas in each player (--num-areas)."""
    cpus: Annotated[Amount | None, JOB] = None
    """The number of physical cores that a run gets."""
    smt: Annotated[bool | None, JOB] = None
    """Whether a run gets every hardware thread of its cores, or one of each."""
    threaded: bool | None = None
    """Whether the trainer updates the model in a thread of its own."""
    torch_threads: Annotated[Annotated[int, Field(ge=1, le=1024), NOT_BOOLEAN] | None, JOB] = None
    """The number of threads that PyTorch, or TensorFlow, uses."""
    time_scale: Annotated[TimeScale | None, _engine("time_scale", 20.0)] = None
    """Unity's time scale."""
    width: Annotated[Pixels | None, _engine("width", 84)] = None
    """The window's width in pixels."""
    height: Annotated[Pixels | None, _engine("height", 84)] = None
    """The window's height in pixels."""
    timeout_wait: Annotated[Amount | None, _env("timeout_wait", 60)] = None
    """The seconds that the trainer waits for a player."""
    player_args: Annotated[list[str] | None, _env("env_args", [], unity_only=True)] = None
    """A list of arguments for the player, such as [--level, 3]."""
    environment_parameters: Annotated[dict[str, JsonValue] | None, UNITY_ONLY] = None
    """Environment parameters, written as in a trainer file. Each replaces the trainer file's of the same name."""
    trainer: Behavior | None = None
    """Settings that are merged into each behavior's."""
    environment: EnvironmentKeys | None = None
    """Another environment, to compare two builds of a game; or only some keys, which change the study's."""
    heatup_steps: Steps | None = None
    """The steps before the first update, for the algorithms that have a replay buffer."""
    accelerate: Annotated[bool | None, JOB] = None
    """Whether mlagents-fast trains, in place of mlagents-learn."""
    device: Literal["cpu", "cuda"] | None = None
    """Where the model is: on the CPU, or on an NVIDIA GPU."""
    stack: Stack | None = None
    """The software that trains: shipped pins, or your own environment as {python: PATH}."""


def _kind(annotation: Any) -> type:
    given = get_args(annotation)[0]
    return next((kind for kind in (bool, int, float) if getattr(given, "__origin__", given) is kind), str)


EFFECTS = {name: next(iter(field.metadata), Effect()) for name, field in Factors.model_fields.items()}
KINDS = {name: _kind(field.annotation) for name, field in Factors.model_fields.items()}  # of their columns
SETTINGS = {name: effect for name, effect in EFFECTS.items() if effect.key}
NUMBERS = {name: effect for name, effect in SETTINGS.items() if KINDS[name] in (int, float)}
FOR_JOB = [name for name, effect in EFFECTS.items() if effect.job]
FOR_UNITY = [name for name, effect in EFFECTS.items() if effect.unity_only]
