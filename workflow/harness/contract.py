"""The files that the driver and a job exchange, as dataclasses. This module needs only Python 3.10 itself.

spec.json goes into a job, and run.json comes out. A field that is None is left out, and fields keep their order.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from .checkpoint import CHECKPOINT as CHECKPOINT
from .checkpoint import CHECKPOINT_STATE as CHECKPOINT_STATE
from .checkpoint import PART_MARK as PART_MARK
from .goal import ELO_TAG as ELO_TAG
from .goal import LESSON_TAG as LESSON_TAG
from .goal import MINOR_SHARE as MINOR_SHARE
from .goal import NO_EPISODE as NO_EPISODE
from .goal import REWARD_TAG as REWARD_TAG
from .goal import STUCK as STUCK
from .goal import Budget as Budget
from .goal import Crossing as Crossing
from .goal import Goal as Goal
from .goal import GoalRule as GoalRule

FORMAT = 1
SPEC = "spec.json"
RECORD = "run.json"
EVALUATION_SPEC = "evaluation-spec.json"
EVALUATION = "evaluation.json"
ANIMATION_SPEC = "animation-spec.json"
CLIPS = ("untrained.webp", "trained.webp")
NO_ANIMATION = "no-animation.txt"  # says why a job could not film
DRAWING = "drawing"  # the key in Launch.files of the folder with the packages that render a Gymnasium environment
MLAGENTS = "mlagents"  # the trainer, where a file names none
INTERRUPTED = "the command was interrupted"
JOB_VARIABLE = "MLAGENTS_BENCH_JOB"  # marks each process of a job that has no container
STEP_COST_OPTION = "--step-cost-ms"  # tells the built-in player its step_cost_ms. The last one counts.
GROUP_TAG = "Environment/Group Cumulative Reward"
RANDOM, UNTRAINED = "random", "untrained"  # the opponents that need no file
Settings = dict[str, Any]  # a trainer file, or a part of one
T = TypeVar("T")


class _Bounds(dict[str, int]):
    """Limits on a number, which the driver checks with pydantic when it reads a stored file."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self


Whole = Annotated[int, _Bounds(ge=0, lt=2**63)]
Amount = Annotated[float, _Bounds(ge=0)]


@dataclass(kw_only=True)
class Play:
    """The request to evaluate or film a run's models, as in evaluation-spec.json and animation-spec.json."""

    episodes: int
    max_episode_steps: int
    settings: Settings
    every: int | None = None  # evaluates during training, after each so many episodes
    seed: int | None = None
    models: dict[str, str] | None = None  # each behavior's model, as a path in the run's folder
    opponent: str | None = None  # plays the other teams: RANDOM, UNTRAINED, or a model's key in Launch.files


@dataclass(kw_only=True)
class Identity:
    """Everything but the seed that decides a run's result. A new field must default to None, or every run retrains."""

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
    evaluation: Play | None = None  # only if it happens during training
    accelerator: str | None = None  # the digest of mlagents-fast's source, if that trains


@dataclass(kw_only=True)
class Limits:
    """The timeouts after which the harness gives up on a run."""

    stall_seconds: int  # without progress
    grace_seconds: int  # to save the model and exit
    editor_seconds: int | None = None  # for the Editor to open the scene


@dataclass(kw_only=True)
class RateTrial:
    """Stops a run as soon as it has a rate: after at least so many seconds, and so many whole update cycles."""

    seconds: float
    cycles: int


@dataclass(kw_only=True)
class Resumed:
    """The checkpoint from which a run goes on. A part of a run is what one start of the trainer has trained."""

    seconds: Amount  # on the run's clock
    steps: dict[str, Whole]  # of each behavior
    clock_starts: list[float]  # for each earlier part: what to subtract from its Unix times, to get the run's clock


@dataclass(kw_only=True)
class _Label:
    """The fields of spec.json that say which run it is, and that are not part of its identity."""

    format: int = FORMAT
    study: str
    configuration: str
    seed: Whole
    key: str  # the digest of the identity and the seed
    batch: str
    order: Whole  # its position in the batch
    limits: Limits
    cap: Budget | None = None  # stops the run on purpose, short of its budget. Its outcome is then `stopped`.
    label: str | None = None  # the commit or the name that `run --label` gave its batch
    resumed: Resumed | None = None
    rate_trial: RateTrial | None = None  # Its outcome is then `stopped` too.


@dataclass(kw_only=True)
class Spec(Identity, _Label):
    """The content of spec.json: all that a job needs to train one run."""


@dataclass(kw_only=True)
class Host:
    """The machine on which a run trained."""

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
    """One behavior's measurements in run.json."""

    steps: Whole
    steps_per_second: Amount
    cycles: Whole  # the collect-and-update cycles over which the rate was measured
    update_seconds: float | None = None  # these three are set only by a trainer that writes no timers.json
    inference_seconds: float | None = None
    environment_seconds: float | None = None
    episodes: Whole | None = None
    model: str | None = None
    steps_to_goal: Whole | None = None
    seconds_to_goal: float | None = None


@dataclass(kw_only=True)
class Record:
    """The content of run.json: how a run ended, what it measured, and where it ran."""

    format: int = FORMAT
    host: Host | None = None
    cores: Whole | None = None
    launched: float | None = None
    node: str | None = None
    slurm_job: str | None = None
    image: str | None = None
    packages: list[str] | None = None  # of a user's own stack
    gpu: str | None = None  # the name of the GPU that holds the model
    cpu_set: list[int] | None = None
    pinned: bool | None = None  # False where the system cannot pin CPUs. cpu_set is then all of its CPUs.
    system_packages: list[str] | None = None
    clock_start: float | None = None
    torch_threads: Whole | None = None
    usage: dict[str, float] | None = None
    outcome: Literal["reached", "budget", "stopped", "failed"]
    reason: str
    behaviors: dict[str, Measured] | None = None
    episodes_at: dict[str, dict[str, Whole]] | None = None  # episodes so far, by behavior and then by summary step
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
        """True if the run reached its goal or spent its budget. Only such a run counts as a result."""
        return self.outcome in ("reached", "budget")


@dataclass(kw_only=True)
class Played:
    """One behavior's evaluation: each episode's return and length, and how often it chose each action."""

    returns: list[Annotated[float, _Bounds(allow_inf_nan=True)]]
    lengths: list[int]
    cut: Whole  # episodes that were ended at max_episode_steps
    discrete: list[list[int]]  # for each branch, how often each action was chosen
    continuous: list[list[int]]  # for each continuous action, a histogram over [-1, 1]
    games: list[Annotated[int, _Bounds(ge=-1, le=1)]] | None = None  # against an opponent: 1 won, 0 drawn, -1 lost

    @property
    def scores(self) -> list[float]:
        """What its skill is judged by: against an opponent 1 for each win and else 0, and otherwise the returns."""
        return [float(result > 0) for result in self.games] if self.games else self.returns


@dataclass(kw_only=True)
class Evaluation:
    """The content of evaluation.json. It has `behaviors` if the evaluation succeeded, and otherwise a `reason`."""

    format: int = FORMAT
    behaviors: dict[str, Played] | None = None
    reason: str | None = None
    log_end: str | None = None
    traceback: str | None = None


@dataclass(kw_only=True)
class Launch:
    """What the driver tells a job about this host. The paths are as the job sees them."""

    player: str
    trainer: str  # its module in harness.trainers
    cpus: list[int]
    files: dict[str, str]  # maps the spec's name for a file to its path here
    editor: list[str]  # the command that opens the project, for `mode: editor`
    record: Record  # what the driver knows of the run
    python: str | None = None  # the Python of a user's own stack. Only the trainer's process runs in it.
    gpu: bool = False
    threads: int = 1  # that a trainer computes with


@dataclass(kw_only=True)
class EditorJob:
    """What the driver tells the relay of an open Editor, before each job."""

    folder: str
    pause_seconds: float  # a longer silence of the Editor ends the job


@dataclass(kw_only=True)
class EditorState:
    """What that relay tells the driver."""

    playing: bool
    ready: bool  # it waits for a job
    stops: int  # how many jobs the Stop button, or a crash, has cut short
    pauses: int  # and how many a pause has


def as_json(value: Any) -> Any:
    """Converts dataclasses to dictionaries, recursively, and leaves out the fields that are None."""
    if is_dataclass(value):
        return {key.name: as_json(item) for key in fields(value) if (item := getattr(value, key.name)) is not None}
    return {key: as_json(item) for key, item in value.items()} if isinstance(value, dict) else value


def from_json(kind: type[T], value: Any) -> T:
    """Converts JSON data back to the dataclass `kind`. It validates nothing, so give it only fresh data."""
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        value = kind(**{key: from_json(hints[key], item) for key, item in value.items()})
    elif type(None) in get_args(kind):
        value = from_json(get_args(kind)[0], value)
    elif get_origin(kind) is dict:
        value = {key: from_json(get_args(kind)[1], item) for key, item in value.items()}
    return value  # type: ignore[no-any-return]


def on_gpu(trainer: Settings) -> bool:
    """Tells whether a resolved trainer file asks for CUDA."""
    return bool(trainer.get("torch_settings", {}).get("device") == "cuda")


def behaviors(trainer: Settings, only: str | None = None) -> list[Settings]:
    """Returns the settings of each behavior in a resolved trainer file, or of the one that `only` names.

    If there is no such behavior, it returns the default settings.
    """
    named = [settings for name, settings in trainer.get("behaviors", {}).items() if only in (None, name)]
    if not named and "default_settings" in trainer:
        return [trainer["default_settings"]]
    return named


def uses_self_play(trainer: Settings, behavior: str | None = None) -> bool:
    """Tells whether the behavior trains by self-play. With no behavior, it tells whether any does."""
    return any(settings.get("self_play") is not None for settings in behaviors(trainer, behavior))
