"""study.json: the configurations, and the runs that a study consists of."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from mlagents_bench import files
from mlagents_bench.contract import FORMAT, MLAGENTS
from mlagents_bench.store import manifest_shape, together
from mlagents_bench.store.layout import MANIFEST, TABLES
from mlagents_bench.store.versioned import Damaged, read
from mlagents_bench.study import trainers

PLANNED = ".planned.json"  # the study as it is being trained, until there are tables to go with it
FIX = "restore it, or run or import the study again. No finished run is trained again for that."


class Configuration(BaseModel):
    name: str
    factors: dict[str, Any] = {}  # all of them, resolved
    engine: str | None = None
    framework: str = MLAGENTS
    not_run: str | None = None  # the reason
    trainer: dict[str, Any] = {}  # the whole trainer file that it comes to
    published: dict[str, float] = {}

    @property
    def usual(self) -> dict[str, Any]:
        """The factors that a trained one names only if they are otherwise."""
        return {"accelerate": False, "device": "cpu", "stack": trainers.named(self.framework).stack}


class Cut(BaseModel):
    """Where this study's goal or budget would have ended a stored run that went on further."""

    outcome: Literal["reached", "budget"]
    steps: int
    seconds: float
    episodes: int | None
    steps_to_goal: int | None = None
    seconds_to_goal: float | None = None
    episodes_to_goal: int | None = None


class Slot(BaseModel):
    """One run of the study. `key` names everything that decides its result."""

    configuration: str
    seed: int
    key: str
    evaluation: str | None = None  # likewise for its evaluation
    reuses: str | None = None  # the id of an attempt under another goal or budget, which answers for it
    cut: Cut | None = None  # of that attempt, unless all of it is what this run would be


class Tune(BaseModel):
    seconds: float  # its --time
    shortened: bool  # whether it had to set the budget's seconds itself


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    title: str
    goal: dict[str, Any] | None = None
    budget: dict[str, float] = {}
    require: dict[str, Any] | None = None
    evaluation: dict[str, int] | None = None
    baseline: str
    configurations: list[Configuration]
    runs: list[Slot] = []
    since: str = ""  # attempts from batches before this one were set aside by --again
    scaling: bool = False
    imported: bool = False
    published_source: str = ""
    notes: list[str] = []
    source: dict[str, Any] = {}  # the study, its trainer file and the options, for running it again
    max_seeds: int | None = None  # under `seeds: auto`
    tune: Tune | None = None  # of a study that confirms a search

    @property
    def accelerated(self) -> list[str]:
        return [one.name for one in self.configurations if one.factors.get("accelerate")]


def _read(study: Path, name: str) -> Manifest:
    read(path := together.path(study, name), manifest_shape.Manifest, FIX)
    return Manifest.model_validate(files.read_json(path) | {"name": study.name})


def read_manifest(study: Path) -> Manifest:
    """The one that goes with the stored tables."""
    return _read(study, MANIFEST)


def wanted_manifest(study: Path) -> Manifest:
    """The one that the next tables are to show."""
    with suppress(Damaged):
        return _read(study, PLANNED)
    return read_manifest(study)


def write_manifest(results: Path, manifest: Manifest) -> None:
    """Where there are tables, study.json changes only together with them."""
    study = results / manifest.name
    waits = any(together.path(study, name).exists() for name in TABLES)
    files.write_json(study / (PLANNED if waits else MANIFEST), manifest.model_dump())
    if not waits:
        (study / PLANNED).unlink(missing_ok=True)
