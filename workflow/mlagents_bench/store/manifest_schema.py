"""Validates a stored study.json, more strictly than manifest.py's models, so that a lost key is noticed.

A key has a default here only if some release leaves it out.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mlagents_bench.contract import Amount, Whole
from mlagents_bench.store.versioned import Shape


class _Goal(Shape):
    reward: float
    tag: str
    hold: int
    behavior: str = ""


class _Require(Shape):
    reward: float
    steps: Amount = 0
    episodes: Amount = 0
    seconds: Amount = 0
    configurations: list[str] = Field(default_factory=list)


class _Evaluation(Shape):
    episodes: int
    max_episode_steps: int


class StoredTrainer(Shape):
    """The part of a trainer file's structure that code which reads stored results relies on."""

    behaviors: dict[str, dict[str, Any]] = Field(default_factory=dict)
    default_settings: dict[str, Any] = Field(default_factory=dict)


class _Configuration(Shape):
    name: str
    factors: dict[str, Any]
    engine: str | None
    framework: str = ""
    not_run: str | None
    trainer: StoredTrainer
    published: dict[str, float]


class _Cut(Shape):
    outcome: Literal["reached", "budget"]
    steps: Whole
    seconds: Amount
    episodes: Whole | None
    steps_to_goal: Whole | None
    seconds_to_goal: Amount | None
    episodes_to_goal: Whole | None


class _Slot(Shape):
    configuration: str
    seed: Whole
    key: str
    evaluation: str | None = None
    reuses: str | None = None
    cut: _Cut | None = None


class _Source(Shape):
    study: dict[str, Any]
    trainer: dict[str, Any]
    runtime: str
    engine: str


class _Tune(Shape):
    seconds: Annotated[float, Field(ge=0, le=1e9)]
    shortened: bool


class StoredManifest(Shape):
    """A whole study.json of format 1."""

    name: str
    title: str
    goal: _Goal | None
    budget: dict[str, float]
    require: _Require | None = None
    evaluation: _Evaluation | None = None
    baseline: str
    configurations: list[_Configuration]
    runs: list[_Slot]
    since: str
    scaling: bool
    imported: bool
    published_source: str
    notes: list[str]
    source: _Source | Annotated[dict[str, Any], Field(max_length=0)]
    max_seeds: Annotated[int, Field(ge=1, le=10_000)] | None = None
    tune: _Tune | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = {configuration.name for configuration in self.configurations}
        if unknown := {self.baseline, *(slot.configuration for slot in self.runs)} - known:
            raise ValueError(f"it has no configuration {min(unknown)!r}")
        # The keys of each list came in one release, so an undamaged file has all of them or none.
        added_with_evaluation: list[tuple[str, Shape]] = [("require", self), ("evaluation", self)]
        added_with_evaluation += [("framework", configuration) for configuration in self.configurations]
        added_with_evaluation += [("evaluation", slot) for slot in self.runs]
        added_with_tune: list[tuple[str, Shape]] = [(key, slot) for slot in self.runs for key in ("reuses", "cut")]
        added_with_tune += [("max_seeds", self), ("tune", self)]
        for holders in (added_with_evaluation, added_with_tune):
            absent = [key for key, holder in holders if key not in holder.model_fields_set]
            if 0 < len(absent) < len(holders):
                raise ValueError(f"{absent[0]} is missing")
        if any(bool(slot.evaluation) != bool(self.evaluation) for slot in self.runs):
            raise ValueError("evaluation has a wrong value")
        return self
