"""What the driver and a job tell each other. It needs only Python 3.10 itself.

spec.json goes in, and run.json comes out. A field that is None is left out of the file, and fields keep their order.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from .goal import LESSON_TAG as LESSON_TAG
from .goal import NO_EPISODE as NO_EPISODE
from .goal import REWARD_TAG as REWARD_TAG
from .goal import STUCK as STUCK
from .goal import Budget as Budget
from .goal import Goal as Goal
from .goal import GoalRule as GoalRule

FORMAT = 1
SPEC, RECORD, EVALUATION, EVALUATION_SPEC = "spec.json", "run.json", "evaluation.json", "evaluation-spec.json"
ANIMATION_SPEC, CLIPS, NO_ANIMATION = "animation-spec.json", ("untrained.webp", "trained.webp"), "no-animation.txt"
DRAWING = "drawing"  # among the files of the job that films: a folder of packages
MLAGENTS = "mlagents"  # the trainer, where a file names none
INTERRUPTED = "the command was interrupted"
JOB_VARIABLE = "MLAGENTS_BENCH_JOB"  # marks each process of a job that has no container
GROUP_TAG, ELO_TAG = "Environment/Group Cumulative Reward", "Self-play/ELO"
Settings = dict[str, Any]  # a trainer file, or a part of one
T = TypeVar("T")


class _Bounds(dict[str, int]):
    """The driver checks these when it reads a stored file."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self


Whole = Annotated[int, _Bounds(ge=0, lt=2**63)]
Amount = Annotated[float, _Bounds(ge=0)]


@dataclass(kw_only=True)
class Play:
    """What an evaluation asks of a run's models."""

    episodes: int
    max_episode_steps: int
    settings: Settings
    every: int | None = None  # episodes of training
    seed: int | None = None
    models: dict[str, str] | None = None  # each behavior's, in the run's folder


@dataclass(kw_only=True)
class Identity:
    """With the seed, all that decides a run's result. A new field must be None by default, or every run retrains."""

    method: int
    runtime: str
    engine: str
    stack: str  # the digest of its pins
    player: str  # its digest
    goal: Goal | None = None
    budget: Budget
    factors: dict[str, Any]  # those that the trainer file cannot express
    trainer: Settings
    framework: str | None = None  # the trainer, unless it is MLAGENTS
    evaluation: Play | None = None  # while training
    accelerator: str | None = None  # the digest of mlagents-fast's source, if that trains


@dataclass(kw_only=True)
class Limits:
    """When the harness gives up on a trainer."""

    stall_seconds: int
    grace_seconds: int
    editor_seconds: int | None = None


@dataclass(kw_only=True)
class _Label:
    format: int = FORMAT
    study: str
    configuration: str
    seed: Whole
    key: str  # the digest of the identity and the seed
    batch: str
    order: Whole
    limits: Limits
    cap: Budget | None = None  # stops the run on purpose, short of its budget. Its outcome is then `stopped`.


@dataclass(kw_only=True)
class Spec(Identity, _Label):
    pass


@dataclass(kw_only=True)
class Host:
    label: str  # runs whose labels differ are never pooled
    cpu: str | None = None
    cores: int
    threads: int
    mixed_cores: bool
    virtual: bool
    memory_gb: float
    kernel: str


@dataclass(kw_only=True)
class Measured:
    """Of one behavior."""

    steps: Whole
    steps_per_second: Amount
    cycles: Whole
    update_seconds: float | None = None  # these three, of a trainer with no timers.json
    inference_seconds: float | None = None
    environment_seconds: float | None = None
    episodes: Whole | None = None
    model: str | None = None
    steps_to_goal: Whole | None = None
    seconds_to_goal: float | None = None


@dataclass(kw_only=True)
class Record:
    format: int = FORMAT
    host: Host | None = None
    cores: Whole | None = None
    launched: float | None = None
    node: str | None = None
    slurm_job: str | None = None
    image: str | None = None
    packages: list[str] | None = None  # of a user's own stack
    gpu: str | None = None  # that holds the model
    cpu_set: list[int] | None = None
    pinned: bool | None = None  # False where the system cannot: cpu_set is then all of its CPUs
    system_packages: list[str] | None = None
    clock_start: float | None = None
    torch_threads: Whole | None = None
    usage: dict[str, float] | None = None
    outcome: Literal["reached", "budget", "stopped", "failed"]
    reason: str
    behaviors: dict[str, Measured] | None = None
    episodes_at: dict[str, dict[str, Whole]] | None = None  # each behavior's count, at each summary's step
    warnings: list[str] | None = None
    seconds: float | None = None
    startup_seconds: float | None = None
    agents: Whole | None = None
    log_end: str | None = None
    traceback: str | None = None
    renderer: str | None = None
    job_seconds: float | None = None
    import_seconds: float | None = None
    launch_seconds: float | None = None
    ceiling_steps_per_second: Amount | None = None

    @property
    def finished(self) -> bool:
        return self.outcome in ("reached", "budget")


@dataclass(kw_only=True)
class Played:
    """One behavior's episodes, and the counts of its actions."""

    returns: list[Annotated[float, _Bounds(allow_inf_nan=True)]]
    lengths: list[int]
    cut: Whole
    discrete: list[list[int]]
    continuous: list[list[int]]


@dataclass(kw_only=True)
class Evaluation:
    """It has `behaviors` if it went well, and otherwise a `reason`."""

    format: int = FORMAT
    behaviors: dict[str, Played] | None = None
    reason: str | None = None
    log_end: str | None = None
    traceback: str | None = None


@dataclass(kw_only=True)
class Launch:
    """Where things are, as the job sees them."""

    player: str
    trainer: str  # its module in harness.trainers
    cpus: list[int]
    files: dict[str, str]  # the spec's name for a file: its path here
    editor: list[str]  # the command that opens the project, for `mode: editor`
    record: Record  # what the driver knows of the run
    python: str | None = None  # of the user's own stack, in which the trainer runs, and nothing else
    gpu: bool = False


def as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {key.name: as_json(item) for key in fields(value) if (item := getattr(value, key.name)) is not None}
    return {key: as_json(item) for key, item in value.items()} if isinstance(value, dict) else value


def from_json(kind: type[T], value: Any) -> T:
    """For what the other side has just written: it checks nothing."""
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        value = kind(**{key: from_json(hints[key], item) for key, item in value.items()})
    elif type(None) in get_args(kind):
        value = from_json(get_args(kind)[0], value)
    elif get_origin(kind) is dict:
        value = {key: from_json(get_args(kind)[1], item) for key, item in value.items()}
    return value  # type: ignore[no-any-return]


def on_gpu(trainer: Settings) -> bool:
    return bool(trainer.get("torch_settings", {}).get("device") == "cuda")


def behaviors(trainer: Settings, only: str | None = None) -> list[Settings]:
    """The settings of each behavior that a resolved trainer file names, or else its default ones."""
    named = [settings for name, settings in trainer.get("behaviors", {}).items() if only in (None, name)]
    return named or ([trainer["default_settings"]] if "default_settings" in trainer else [])


def uses_self_play(trainer: Settings, behavior: str | None = None) -> bool:
    """Whether that behavior trains by self-play or, if none is named, whether any does."""
    return any(settings.get("self_play") is not None for settings in behaviors(trainer, behavior))
