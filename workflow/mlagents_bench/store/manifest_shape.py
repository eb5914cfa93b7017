"""What a stored study.json of format 1 holds. A key has a default only if some release leaves it out."""

from typing import Annotated, Any, Self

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


class Slot(Shape):
    configuration: str
    seed: Whole
    key: str
    evaluation: str | None = None


class Source(Shape):
    study: dict[str, Any]
    trainer: dict[str, Any]
    runtime: str
    engine: str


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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = {configuration.name for configuration in self.configurations}
        if unknown := {self.baseline, *(slot.configuration for slot in self.runs)} - known:
            raise ValueError(f"it has no configuration {min(unknown)!r}")
        # One release added all of these, so a file has each of them or none.
        holders: list[tuple[str, Shape]] = [("require", self), ("evaluation", self)]
        holders += [("framework", configuration) for configuration in self.configurations]
        holders += [("evaluation", slot) for slot in self.runs]
        if 0 < len(absent := [key for key, holder in holders if key not in holder.model_fields_set]) < len(holders):
            raise ValueError(f"{absent[0]} is missing")
        if any(bool(slot.evaluation) != bool(self.evaluation) for slot in self.runs):
            raise ValueError("evaluation has a wrong value")
        return self
