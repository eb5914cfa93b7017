"""What a stored study.json of format 1 holds. A key has a default only if some release leaves it out."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mlagents_bench.contract import Amount, Whole
from mlagents_bench.store.versioned import Shape


class Goal(Shape):
    reward: float
    tag: str
    hold: int
    behavior: str = ""


class Require(Shape):
    reward: float
    steps: Amount = 0
    episodes: Amount = 0
    seconds: Amount = 0
    configurations: list[str] = Field(default_factory=list)


class Evaluating(Shape):
    episodes: int
    max_episode_steps: int


class Trainer(Shape):
    behaviors: dict[str, dict[str, Any]] = Field(default_factory=dict)
    default_settings: dict[str, Any] = Field(default_factory=dict)


class Configuration(Shape):
    name: str
    factors: dict[str, Any]
    engine: str | None
    framework: str = ""
    not_run: str | None
    trainer: Trainer
    published: dict[str, float]


class Cut(Shape):
    outcome: Literal["reached", "budget"]
    steps: Whole
    seconds: Amount
    episodes: Whole | None
    steps_to_goal: Whole | None
    seconds_to_goal: Amount | None
    episodes_to_goal: Whole | None


class Slot(Shape):
    configuration: str
    seed: Whole
    key: str
    evaluation: str | None = None
    reuses: str | None = None
    cut: Cut | None = None


class Source(Shape):
    study: dict[str, Any]
    trainer: dict[str, Any]
    runtime: str
    engine: str


class Tune(Shape):
    seconds: Annotated[float, Field(ge=0, le=1e9)]
    shortened: bool


class Manifest(Shape):
    name: str
    title: str
    goal: Goal | None
    budget: dict[str, float]
    require: Require | None = None
    evaluation: Evaluating | None = None
    baseline: str
    configurations: list[Configuration]
    runs: list[Slot]
    since: str
    scaling: bool
    imported: bool
    published_source: str
    notes: list[str]
    source: Source | Annotated[dict[str, Any], Field(max_length=0)]
    max_seeds: Annotated[int, Field(ge=1, le=10_000)] | None = None
    tune: Tune | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = {configuration.name for configuration in self.configurations}
        if unknown := {self.baseline, *(slot.configuration for slot in self.runs)} - known:
            raise ValueError(f"it has no configuration {min(unknown)!r}")
        # One release added all of each list, so a file has each of its keys or none.
        first: list[tuple[str, Shape]] = [("require", self), ("evaluation", self)]
        first += [("framework", configuration) for configuration in self.configurations]
        first += [("evaluation", slot) for slot in self.runs]
        second: list[tuple[str, Shape]] = [(key, slot) for slot in self.runs for key in ("reuses", "cut")]
        second += [("max_seeds", self), ("tune", self)]
        for holders in (first, second):
            if 0 < len(absent := [key for key, one in holders if key not in one.model_fields_set]) < len(holders):
                raise ValueError(f"{absent[0]} is missing")
        if any(bool(slot.evaluation) != bool(self.evaluation) for slot in self.runs):
            raise ValueError("evaluation has a wrong value")
        return self
