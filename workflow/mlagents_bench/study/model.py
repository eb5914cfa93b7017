"""The study file. This one model gives the checks, the defaults and the JSON schema."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.study.checks import NOT_BOOLEAN, Count, Limit, Model
from mlagents_bench.study.dotted import nest
from mlagents_bench.study.environment import Environment, Location
from mlagents_bench.study.factors import Factors

MOST_RUNS = 10_000
LEAST_SEEDS = 6  # for every interval
SEED_SPACING = 1000  # player i gets seed + i, and a run has at most 256 players


def _printable(name: str) -> str:
    if not name.strip() or any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        raise ValueError("a name should be one line of text")
    return name


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("should hold each seed once, since a repeat is no new evidence")
    return seeds


Name = Annotated[str, Field(max_length=200), AfterValidator(_printable)]
Seed = Annotated[int, Field(ge=0, le=2_000_000_000), NOT_BOOLEAN]
Seeds = Annotated[
    Annotated[int, Field(ge=1, le=MOST_RUNS), NOT_BOOLEAN, Tag("[count]")]
    | Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct), Tag("[list]")]
    | Annotated[Literal["auto"], Tag("[auto]")],
    Discriminator(lambda value: "[list]" if isinstance(value, list) else "[auto]" if value == "auto" else "[count]"),
]
Positive = Annotated[float, Field(gt=0), NOT_BOOLEAN]
Reward = Annotated[float, Field(ge=-3.4e38, le=3.4e38), NOT_BOOLEAN]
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


class Tune(Model):
    keep: list[str] = []  # noqa: RUF012
    """The factors that the search must leave alone, such as [envs, trainer.network_settings]."""
    space: dict[str, Annotated[list[JsonValue], Field(min_length=1, max_length=100)]] = {}  # noqa: RUF012
    """Factors with levels to try, added to its own or in their place, such as {time_scale: [20, 50, 100]}."""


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
    """A count, a list, or auto: more until each comparison is decided. Six is the least that gives every interval."""
    max_seeds: Annotated[int, Field(ge=LEAST_SEEDS, le=200), NOT_BOOLEAN] = 30
    """The most seeds that `seeds: auto`, or the confirmation of `tune`, may take."""
    baseline: str | None = None
    """The configuration that the others are compared with. By default, the first."""
    configurations: dict[Name, NestedFactors] = {}  # noqa: RUF012
    """Each configuration's name and factors, such as `nine-areas: {areas: 9}`."""
    matrix: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = {}  # noqa: RUF012
    """Factors with lists of levels, such as {envs: [1, 2, 4]}. Each combination is one more configuration."""
    scaling: bool = False
    """Adds configurations over numbers of players, cores and SMT, sized to this host, and looks for the knee."""
    ceiling: bool = False
    """After each run with `accelerate`, measures its players' steps per second with a trainer that answers at once."""
    defaults: NestedFactors = Field(default_factory=Factors)
    """Factors for every configuration that does not set them itself."""
    published: Published | None = None
    """Figures from elsewhere, which the report sets beside the measured ones."""
    tune: Tune = Field(default_factory=Tune)
    """What `mlagents-bench tune` must leave alone, and further levels for it to try."""

    @property
    def seed_list(self) -> list[int]:
        """All that it may take."""
        if isinstance(self.seeds, list):
            return self.seeds
        return [SEED_SPACING * (n + 1) for n in range(self.max_seeds if self.seeds == "auto" else self.seeds)]
