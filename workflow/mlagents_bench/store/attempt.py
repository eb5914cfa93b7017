"""The attempts at a study's runs, and which of them stands for each run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlagents_bench.store import manifest_shape
from mlagents_bench.store.layout import EVALUATION, RECORD, SPEC, slug
from mlagents_bench.store.manifest import Slot, behaviors
from mlagents_bench.store.versioned import Damaged, Newer, read_versioned

INTERRUPTED = "the command was interrupted"  # the harness's words


@dataclass(frozen=True)
class Attempt:
    folder: Path
    spec: dict[str, Any]

    @cached_property
    def _stored(self) -> dict[str, Any] | Damaged:
        return _read(self.folder / RECORD, manifest_shape.Record)

    @property
    def damage(self) -> Damaged | None:
        """Of a run.json that is there. A job that was killed has left none."""
        return self._stored if isinstance(self._stored, Damaged) and self._stored.path.exists() else None

    @property
    def record(self) -> dict[str, Any]:
        if isinstance(self._stored, dict):
            return self._stored
        reason = f"its {RECORD} {self.damage.cause}" if self.damage else f"the job was killed before it wrote {RECORD}"
        return {"outcome": "failed", "reason": reason}

    @property
    def finished(self) -> bool:
        return bool(self.record["outcome"] != "failed")

    @property
    def started(self) -> bool:
        """A run that was stopped before its clock started has not failed. It is still to train."""
        if isinstance(self._stored, dict):
            return self._stored["reason"] != INTERRUPTED or "clock_start" in self._stored
        return bool(self.damage) or (self.folder / "trainer").exists()

    def evaluation_folder(self, key: str) -> Path:
        return self.folder / "evaluations" / key

    def read_evaluation(self, key: str) -> dict[str, Any] | Damaged:
        """It has `behaviors` if it went well, and otherwise a `reason`."""
        return _read(self.evaluation_folder(key) / EVALUATION, manifest_shape.Evaluation)

    def evaluation(self, key: str | None) -> dict[str, Any] | None:
        return read if key and isinstance(read := self.read_evaluation(key), dict) else None


def _read(path: Path, shape: type[BaseModel]) -> dict[str, Any] | Damaged:
    try:
        return read_versioned(path, shape)
    except Newer:
        raise
    except Damaged as damage:
        return damage


def most_steps(spec: dict[str, Any]) -> int:
    """The budget, or else max_steps: whichever would end the run first."""
    max_steps = max(settings["max_steps"] for settings in behaviors(spec["trainer"]))
    return int(min(max_steps, spec["budget"].get("steps", max_steps)))


def attempt_folder(results: Path, spec: dict[str, Any]) -> Path:
    return Path(results, spec["study"], "runs", slug(spec["configuration"]), f"seed{spec['seed']}-{spec['batch']}")


def open_attempt(folder: Path) -> Attempt | Damaged:
    spec = _read(folder / SPEC, manifest_shape.Spec)
    return spec if isinstance(spec, Damaged) else Attempt(folder, spec)


def attempts(study: Path) -> list[Attempt]:
    """Those whose spec can be read, oldest first: batch ids sort by time."""
    opened = (open_attempt(path.parent) for path in study.glob(f"runs/*/*/{SPEC}"))
    found = [attempt for attempt in opened if isinstance(attempt, Attempt)]
    return sorted(found, key=lambda attempt: (attempt.spec["batch"], attempt.folder))


def match(slots: list[Slot], stored: Iterable[Attempt], since: str) -> list[Attempt | None]:
    """The latest attempt for each run.

    A run first takes what was trained under its own name. Failing that, it takes a finished attempt with its key
    that no other run has, so renaming retrains nothing, while two identical configurations never share a run.
    """
    wanted = {slot.key for slot in slots}
    latest: dict[str, dict[str, Attempt]] = defaultdict(dict)
    for attempt in stored:
        if attempt.spec["batch"] >= since and attempt.spec["key"] in wanted and attempt.started:
            latest[attempt.spec["key"]][attempt.spec["configuration"]] = attempt
    own = [latest[slot.key].pop(slot.configuration, None) for slot in slots]

    def adopt(key: str) -> Attempt | None:
        name = next((name for name, attempt in latest[key].items() if attempt.finished), None)
        return None if name is None else latest[key].pop(name)

    return [attempt or adopt(slot.key) for slot, attempt in zip(slots, own, strict=True)]
