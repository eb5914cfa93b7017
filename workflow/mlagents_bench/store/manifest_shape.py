"""What the stored JSON files of format 1 hold. A key has a default only if some release or outcome leaves it out."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mlagents_bench.store.versioned import Shape

Whole = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0)]
DISTURBANCES = ("other_cpu_seconds", "steal_seconds", "throttled_seconds", "swapped_mb")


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


class Spec(Shape):
    configuration: str
    seed: Whole
    key: str
    batch: str
    order: Whole
    method: int
    runtime: str
    engine: str
    stack: str
    player: str
    trainer: Trainer


class Host(Shape):
    label: str
    cores: int
    threads: int
    mixed_cores: bool
    virtual: bool
    memory_gb: float
    kernel: str


class Measured(Shape):
    steps: Whole
    steps_per_second: Amount
    cycles: Whole
    episodes: Whole = 0
    model: str = ""
    steps_to_goal: Whole = 0
    seconds_to_goal: float = 0
    environment_seconds: float = 0
    inference_seconds: float = 0
    update_seconds: float = 0


class Record(Shape):
    outcome: Literal["reached", "budget", "failed"]
    reason: str
    host: Host | None = None
    cores: Whole = 0
    cpu_set: list[int] = Field(default_factory=list)
    clock_start: float = 0
    seconds: float = 0
    startup_seconds: float | None = None
    launch_seconds: float = 0
    import_seconds: float = 0
    agents: Whole = 0
    torch_threads: Whole = 0
    node: str = ""
    behaviors: dict[str, Measured] = Field(default_factory=dict)
    episodes_at: dict[str, dict[str, Whole]] = Field(default_factory=dict)
    usage: dict[str, float] = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)
    traceback: str | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        needed = ["cores", "cpu_set"] if self.cpu_set or self.usage else []
        needed += ["host", "cpu_set", "clock_start", "seconds", "behaviors"] if self.outcome != "failed" else []
        if absent := [key for key in needed if not getattr(self, key)]:
            raise ValueError(f"{absent[0]} is missing")
        if self.usage and (absent := [key for key in DISTURBANCES if key not in self.usage]):
            raise ValueError(f"usage.{absent[0]} is missing")
        crossing = {"steps_to_goal", "seconds_to_goal"}
        if self.outcome == "reached" and not any(crossing <= b.model_fields_set for b in self.behaviors.values()):
            raise ValueError("steps_to_goal or seconds_to_goal is missing")
        return self


class Played(Shape):
    returns: Annotated[list[Annotated[float, Field(allow_inf_nan=True)]], Field(min_length=1)]
    lengths: list[int]
    cut: Whole
    discrete: list[list[int]]
    continuous: list[list[int]]


class Evaluation(Shape):
    behaviors: dict[str, Played] = Field(default_factory=dict)
    reason: str = ""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not (self.behaviors or self.reason):
            raise ValueError("behaviors is missing")
        return self
