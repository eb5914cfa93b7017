"""The study file. This one model gives the checks, the defaults and the JSON schema."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from mlagents_bench.store import REWARD_TAG
from mlagents_bench.study.checks import NOT_BOOLEAN, Model
from mlagents_bench.study.trainer_schema import (
    Amount,
    Areas,
    Behavior,
    Count,
    Limit,
    Pixels,
    Players,
    Steps,
    TimeScale,
)

MOST_RUNS = 10_000
SEED_SPACING = 1000  # player i gets seed + i, and a run has at most 256 players


def _printable(name: str) -> str:
    if not name.strip() or any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        raise ValueError("a name should be one line of text")
    return name


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("should hold each seed once, since a repeat is no new evidence")
    return seeds


def _pinned(package: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*==[0-9][\w.!+]*", compact := package.replace(" ", "")):
        raise ValueError("should pin one release, such as pygame==2.6.1")
    return compact


def _possible(path: str) -> str:
    if "\0" in path:
        raise ValueError("should be a path (between double quotes, a backslash starts an escape)")
    return path


def _with_home(path: str) -> str:
    try:
        Path(path).expanduser()
    except RuntimeError:
        raise ValueError("should be a path, in which ~NAME is the home of a user of this host") from None
    return path


FileName = Annotated[str, AfterValidator(_possible)]
Location = Annotated[FileName, AfterValidator(_with_home)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_printable)]
Seed = Annotated[int, Field(ge=0, le=2_000_000_000), NOT_BOOLEAN]
Seeds = Annotated[
    Annotated[int, Field(ge=1, le=MOST_RUNS), NOT_BOOLEAN, Tag("[count]")]
    | Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct), Tag("[list]")],
    Discriminator(lambda value: "[list]" if isinstance(value, list) else "[count]"),
]
Positive = Annotated[float, Field(gt=0), NOT_BOOLEAN]
Reward = Annotated[float, Field(ge=-3.4e38, le=3.4e38), NOT_BOOLEAN]
Example = Literal["rollerball", "sidescroller"]
SOURCES = ("example", "build", "unity_project", "gymnasium")
BELONGS_TO = {"scene": "unity_project"}
BELONGS_TO |= dict.fromkeys(("arguments", "packages", "files", "max_episode_steps"), "gymnasium")


class EnvironmentKeys(Model):
    example: Example | None = None
    """A scene that comes with mlagents-bench."""
    build: Location | None = None
    """A Linux player: its executable or its folder."""
    unity_project: Location | None = None
    """A Unity project's folder, which is built headlessly."""
    gymnasium: Annotated[str, Field(min_length=1), AfterValidator(_possible), AfterValidator(_with_home)] | None = None
    """A Gymnasium environment: a registered id such as CartPole-v1, or a class of your own as FILE.py:CLASS."""
    arguments: dict[str, JsonValue] | None = None
    """With gymnasium: the keyword arguments of its constructor."""
    packages: list[Annotated[str, AfterValidator(_pinned)]] | None = None
    """With gymnasium: each further package that it needs, dependencies too, such as [pygame==2.6.1]."""
    files: list[FileName] | None = None
    """With gymnasium: the files or folders that it reads, relative to its own file."""
    max_episode_steps: Count | None = None
    """With gymnasium: the steps after which an episode is truncated. It replaces a registered id's own limit."""
    scene: str | None = None
    """With unity_project: the scene to build, such as Assets/Main.unity. By default, those of its build settings."""


class Environment(EnvironmentKeys):
    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(exclude_none=True)
        if sum(source in given for source in SOURCES) != 1:
            raise ValueError("should hold exactly one of example, build, unity_project and gymnasium")
        for key, source in BELONGS_TO.items():
            if key in given and source not in given:
                hint = " (a Unity agent has its own Max Step)" * (key == "max_episode_steps")
                raise ValueError(f"should hold {key} only beside {source}{hint}")
        return self


class Factors(Model):
    mode: Literal["player", "editor"] | None = None
    """Train against a built player, or against a batch-mode Editor in play mode."""
    graphics: bool | None = None
    """Whether the players draw, under Xvfb."""
    envs: Players | None = None
    """The number of players (--num-envs)."""
    areas: Areas | None = None
    """The number of training areas in each player (--num-areas)."""
    cpus: Amount | None = None
    """The number of physical cores that a run gets."""
    smt: bool | None = None
    """Whether a run gets every hardware thread of its cores, or one of each."""
    threaded: bool | None = None
    """Whether the trainer updates the model in a thread of its own."""
    torch_threads: Annotated[int, Field(ge=1, le=1024), NOT_BOOLEAN] | None = None
    """The number of threads that PyTorch, or TensorFlow, uses."""
    time_scale: TimeScale | None = None
    """Unity's time scale."""
    width: Pixels | None = None
    """The window's width in pixels."""
    height: Pixels | None = None
    """The window's height in pixels."""
    timeout_wait: Amount | None = None
    """The seconds that the trainer waits for a player."""
    player_args: list[str] | None = None
    """A list of arguments for the player, such as [--level, 3]."""
    environment_parameters: dict[str, JsonValue] | None = None
    """Environment parameters, written as in a trainer file. Each replaces the trainer file's of the same name."""
    trainer: Behavior | None = None
    """Settings that are merged into each behavior's."""
    heatup_steps: Steps | None = None
    """The steps before the first update, for the algorithms that have a replay buffer."""
    environment: EnvironmentKeys | None = None
    """Another environment, to compare two builds of a game; or only some keys, which change the study's."""


def nest(flat: object) -> object:
    """Turns `trainer.hyperparameters.batch_size: 64` into nested mappings, and an empty entry into no factors."""
    if not isinstance(flat, dict):
        return {} if flat is None else flat
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        first, *rest = str(key).split(".", 1 if str(key).startswith("environment_parameters.") else -1)
        for inner in reversed(rest):
            value = {inner: value}
        nested = merge(nested, {first: value})
    return nested


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


NestedFactors = Annotated[Factors, BeforeValidator(nest)]


class Goal(Model):
    reward: Reward
    """The mean reward, or the value of `tag`, that ends a run."""
    behavior: str | None = None
    """The behavior that must reach it. Needed where the game has several."""
    hold: Count = 1
    """The number of summaries in a row that must be at or above it."""
    tag: str = REWARD_TAG
    """The TensorBoard tag to follow, such as Self-play/ELO."""
    lesson: Annotated[str, BeforeValidator(str, json_schema_input_type=int | str)] | None = None
    """The first lesson of the curriculum in which it counts: a name, or a number from 0. By default, the last."""


class Budget(Model):
    steps: Limit | None = None
    """The most steps of a run."""
    episodes: Limit | None = None
    """The most episodes of a run, over all of its agents."""
    seconds: Positive | None = None
    """The most seconds of a run, on the trainer's clock."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.steps is None and self.episodes is None and self.seconds is None:
            raise ValueError("should hold at least one of steps, episodes and seconds")
        return self


class Require(Budget):
    reward: Reward | None = None
    """The value that must be reached within those limits. By default, the goal's."""
    configurations: list[str] | None = None
    """The configurations that must meet it. By default, all that can run."""


class Evaluation(Model):
    episodes: Annotated[int, Field(ge=1, le=100_000), NOT_BOOLEAN] = 20
    """The episodes that each saved model plays."""
    max_episode_steps: Count = 10_000
    """The steps after which an episode that has not ended is cut."""
    every: Count | None = None
    """For tf_agents_dqn: also evaluate while training, after every so many episodes."""


class Figures(Model):
    steps: Positive
    """The published steps to the goal."""
    seconds: Positive
    """The published seconds to the goal."""


class Published(Model):
    source: str
    """Where the figures come from, and how they were measured."""
    figures: dict[str, Figures]
    """The figures, under the name of each configuration that has some."""


class Study(Model):
    """One question: an environment, a trainer file, a budget, seeds and configurations."""

    title: str | None = None
    """The question that the study answers. By default, the file's name."""
    environment: Environment
    """What to train in, such as {example: rollerball} or {build: PATH}."""
    trainer: str
    """The path of an ordinary mlagents-learn file, relative to the study."""
    working_folder: Location | None = None
    """Where you run mlagents-learn, relative to the study. demo_path and init_path are looked for there too."""
    goal: Goal | None = None
    """With a goal, such as {reward: 1.0}, configurations are ranked by time to it; without, by steps per second."""
    budget: Budget | None = None
    """What ends a run short of its goal, such as {steps: 60000, seconds: 600}. By default, only max_steps does."""
    require: Require | None = None
    """A reward within so many episodes, steps or seconds, such as {reward: 150, episodes: 250}. A miss exits 1."""
    evaluation: Evaluation | None = None
    """Lets each saved model play, off the training clock, such as {episodes: 20}."""
    seeds: Seeds = 6
    """A count, or a list. Six is the least that gives every 95% interval."""
    baseline: str | None = None
    """The configuration that the others are compared with. By default, the first."""
    configurations: dict[Name, NestedFactors] = {}  # noqa: RUF012
    """Each configuration's name and factors, such as `nine-areas: {areas: 9}`."""
    matrix: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = {}  # noqa: RUF012
    """Factors with lists of levels, such as {envs: [1, 2, 4]}. Each combination is one more configuration."""
    scaling: bool = False
    """Adds configurations over numbers of players, cores and SMT, sized to this host, and looks for the knee."""
    defaults: NestedFactors = Field(default_factory=Factors)
    """Factors for every configuration that does not set them itself."""
    published: Published | None = None
    """Figures from elsewhere, which the report sets beside the measured ones."""

    @property
    def seed_list(self) -> list[int]:
        return self.seeds if isinstance(self.seeds, list) else [SEED_SPACING * (n + 1) for n in range(self.seeds)]
