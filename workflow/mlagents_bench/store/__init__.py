"""The results folder: what lies where, and which attempt stands for a run.

<study>/study.json                 the manifest: the configurations, and the runs that the study consists of
<study>/runs/<name>/<seed>-<batch> one attempt at a run. Nothing here ever deletes one.
    evaluations/<key>              its saved models' play under one set of evaluation settings
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlagents_bench import files, stack
from mlagents_bench.errors import bad_input

FORMAT = 1
REWARD_TAG = "Environment/Cumulative Reward"
MANIFEST, SPEC, RECORD = "study.json", "spec.json", "run.json"
EVALUATION = "evaluation.json"
TABLES = ("runs.csv", "runs.parquet", "scalars.parquet", "summary.csv")
ANALYSIS = "analysis.json"
REPORT = Path("report", "index.html")
WORK, BATCHES = ".workflow", ".batches"
RESERVED_NAMES = ("report", "reference", "config", "figures", "pins")  # beside the studies, here or in a published site


class Configuration(BaseModel):
    name: str
    factors: dict[str, Any] = {}  # all of them, resolved
    engine: str | None = None
    framework: str = stack.MLAGENTS
    not_run: str | None = None  # the reason
    trainer: dict[str, Any] = {}  # the whole trainer file that it comes to
    published: dict[str, float] = {}


class Slot(BaseModel):
    """One run of the study. `key` names everything that decides its result."""

    configuration: str
    seed: int
    key: str
    evaluation: str | None = None  # likewise for its evaluation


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


@dataclass(frozen=True)
class Attempt:
    folder: Path
    spec: dict[str, Any]

    @cached_property
    def record(self) -> dict[str, Any]:
        if (self.folder / RECORD).exists():
            return read_versioned(self.folder / RECORD)
        return {"outcome": "failed", "reason": "the job was killed before it wrote run.json"}

    @property
    def finished(self) -> bool:
        return bool(self.record["outcome"] != "failed")

    def evaluation_folder(self, key: str) -> Path:
        return self.folder / "evaluations" / key

    def evaluation(self, key: str | None) -> dict[str, Any] | None:
        """It has `behaviors` if it went well, and otherwise a `reason`."""
        path = self.evaluation_folder(key) / EVALUATION if key else None
        return read_versioned(path) if path and path.exists() else None


def behaviors(trainer: dict[str, Any], only: str | None = None) -> list[dict[str, Any]]:
    """The settings of each behavior that a resolved trainer file names, or else its default ones."""
    named = [settings for name, settings in trainer.get("behaviors", {}).items() if only in (None, name)]
    return named or ([trainer["default_settings"]] if "default_settings" in trainer else [])


def most_steps(spec: dict[str, Any]) -> int:
    """The budget, or else max_steps: whichever would end the run first."""
    max_steps = max(settings["max_steps"] for settings in behaviors(spec["trainer"]))
    return int(min(max_steps, spec["budget"].get("steps", max_steps)))


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        data: dict[str, Any] = files.read_json(path)
        newer = data["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise bad_input(path, "", "is damaged", "restore it, or delete it to have it made again.") from error
    if newer:
        raise bad_input(path, "format", f"{data['format']} is newer than this release reads", "upgrade mlagents-bench.")
    return data


def read_manifest(study: Path) -> Manifest:
    return Manifest.model_validate(read_versioned(study / MANIFEST)).model_copy(update={"name": study.name})


def manifest_if_any(study: Path) -> Manifest | None:
    return read_manifest(study) if (study / MANIFEST).exists() else None


def write_manifest(results: Path, manifest: Manifest) -> None:
    files.write_json(results / manifest.name / MANIFEST, manifest.model_dump())


def studies(results: Path) -> list[Path]:
    return sorted(path.parent for path in results.glob(f"*/{MANIFEST}"))


def check_name(name: str, where: Path | str, fix: str) -> None:
    if name.casefold() in RESERVED_NAMES or not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,79}", name):
        taken = ", ".join(RESERVED_NAMES)
        rule = f"it has 1 to 80 characters, no slash and no leading dot, and is none of {taken}"
        raise bad_input(where, "", f"{name!r} cannot name a study's folder: {rule}", fix)


def slug(name: str) -> str:
    """A folder name that is safe on every system, and differs for names that differ."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        return name
    readable = re.sub(r"[\W_]+", "-", name)[:40].strip("-")
    return f"{readable or 'run'}+{files.digest(name)[:8]}"


def attempt_folder(results: Path, spec: dict[str, Any]) -> Path:
    return Path(results, spec["study"], "runs", slug(spec["configuration"]), f"seed{spec['seed']}-{spec['batch']}")


def attempts(study: Path) -> list[Attempt]:
    """Oldest first: batch ids sort by time."""
    found = [Attempt(path.parent, read_versioned(path)) for path in study.glob(f"runs/*/*/{SPEC}")]
    return sorted(found, key=lambda attempt: (attempt.spec["batch"], attempt.folder))


def match(slots: list[Slot], stored: Iterable[Attempt], since: str) -> list[Attempt | None]:
    """The latest attempt for each run.

    A run first takes what was trained under its own name. Failing that, it takes a finished attempt with its key
    that no other run has, so renaming retrains nothing, while two identical configurations never share a run.
    """
    latest: dict[str, dict[str, Attempt]] = defaultdict(dict)
    for attempt in stored:
        if attempt.spec["batch"] >= since:
            latest[attempt.spec["key"]][attempt.spec["configuration"]] = attempt
    own = [latest[slot.key].pop(slot.configuration, None) for slot in slots]

    def adopt(key: str) -> Attempt | None:
        name = next((name for name, attempt in latest[key].items() if attempt.finished), None)
        return None if name is None else latest[key].pop(name)

    return [attempt or adopt(slot.key) for slot, attempt in zip(slots, own, strict=True)]


def state(manifest: Manifest, matched: Iterable[Attempt | None]) -> str:
    """Names what the tables are made from. They are rebuilt when it differs from the one stored with them."""
    outcomes = [
        attempt and (attempt.folder.name, attempt.record["outcome"], attempt.evaluation(slot.evaluation))
        for slot, attempt in zip(manifest.runs, matched, strict=True)
    ]
    return files.digest([manifest.model_dump(), outcomes])


def open_study(study: Path) -> tuple[Manifest, list[Attempt | None]]:
    """A stored study, and the attempt that stands for each of its runs."""
    manifest = read_manifest(study)
    return manifest, match(manifest.runs, attempts(study), manifest.since)


def has_tables(study: Path, wanted: str) -> bool:
    there = all((study / name).exists() for name in (ANALYSIS, *TABLES))
    return there and read_versioned(study / ANALYSIS)["state"] == wanted


def is_current(results: Path, name: str, wanted: str) -> bool:
    if not ((results / REPORT).exists() and has_tables(results / name, wanted)):
        return False
    return (results / REPORT).stat().st_mtime >= (results / name / ANALYSIS).stat().st_mtime
