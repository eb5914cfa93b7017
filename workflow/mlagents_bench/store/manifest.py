"""The manifest, study.json, which lists a study's configurations and runs."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from mlagents_bench import files
from mlagents_bench.contract import FORMAT, MLAGENTS
from mlagents_bench.store import manifest_schema, transaction
from mlagents_bench.store.layout import MANIFEST, TABLES
from mlagents_bench.store.versioned import Damaged, read
from mlagents_bench.study import trainers

PLANNED = ".planned.json"  # the manifest of a study that is being trained, until its tables are made
FIX = "restore it, or run or import the study again. That retrains no finished run."


class Configuration(BaseModel):
    """One configuration, with its factors and trainer settings resolved."""

    name: str
    factors: dict[str, Any] = {}  # with the defaults filled in
    engine: str | None = None
    framework: str = MLAGENTS
    not_run: str | None = None  # why it cannot run on this host
    trainer: dict[str, Any] = {}  # the trainer file that its runs use
    published: dict[str, float] = {}

    @property
    def usual(self) -> dict[str, Any]:
        """The default values of the factors that `factors` may leave out."""
        return {"accelerate": False, "device": "cpu", "stack": trainers.named(self.framework).stack}


class Cut(BaseModel):
    """The point at which this study's goal or budget would have stopped a longer stored run."""

    outcome: Literal["reached", "budget"]
    steps: int
    seconds: float
    episodes: int | None
    steps_to_goal: int | None = None
    seconds_to_goal: float | None = None
    episodes_to_goal: int | None = None


class Slot(BaseModel):
    """One run that the study calls for: a configuration and a seed. `store.match` finds its attempt."""

    configuration: str
    seed: int
    key: str  # the hash of everything that decides its result
    evaluation: str | None = None  # the hash of its evaluation's settings
    reuses: str | None = None  # the id of an attempt with another goal or budget that stands in for it
    cut: Cut | None = None  # where to cut that attempt; None to use all of it


class Tune(BaseModel):
    """The options of the search that this study confirms."""

    seconds: float  # its --time
    shortened: bool  # whether the search set the budget's seconds itself, to fit that time


class Manifest(BaseModel):
    """Everything about a study except its results."""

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
        """The names of the configurations that train with mlagents-fast."""
        return [one.name for one in self.configurations if one.factors.get("accelerate")]


def _read(study: Path, name: str) -> Manifest:
    path = transaction.path(study, name)
    read(path, manifest_schema.StoredManifest, FIX)
    return Manifest.model_validate(files.read_json(path) | {"name": study.name})


def read_manifest(study: Path) -> Manifest:
    """Reads the manifest that the stored tables were made from."""
    return _read(study, MANIFEST)


def wanted_manifest(study: Path) -> Manifest:
    """Reads the most recently planned manifest, from which the next tables will be made."""
    with suppress(Damaged):
        return _read(study, PLANNED)
    return read_manifest(study)


def write_manifest(results: Path, manifest: Manifest) -> None:
    """Stores a planned manifest. If there are tables, study.json is only replaced later, together with them."""
    study = results / manifest.name
    has_tables = any(transaction.path(study, name).exists() for name in TABLES)
    files.write_json(study / (PLANNED if has_tables else MANIFEST), manifest.model_dump())
    if not has_tables:
        (study / PLANNED).unlink(missing_ok=True)
