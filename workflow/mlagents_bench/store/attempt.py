"""The attempts at a study's runs, and which of them stands for each run."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mlagents_bench import files
from mlagents_bench.contract import EVALUATION, INTERRUPTED, RECORD, SPEC, Evaluation, Record, Spec, T
from mlagents_bench.store.layout import BATCHES, slug
from mlagents_bench.store.manifest import Slot
from mlagents_bench.store.versioned import Damaged, Newer, read

DISTURBANCES = ("other_cpu_seconds", "steal_seconds", "throttled_seconds", "swapped_mb")


@dataclass(frozen=True)
class Attempt:
    folder: Path
    spec: Spec

    @cached_property
    def _stored(self) -> Record | Damaged:
        return _read(self.folder / RECORD, Record, _fault_in_record)

    @cached_property
    def id(self) -> str:
        return files.digest([self.spec.configuration, self.spec.seed, self.spec.batch])

    @property
    def damage(self) -> Damaged | None:
        """Of a run.json that is there. A job that was killed has left none."""
        return self._stored if isinstance(self._stored, Damaged) and self._stored.path.exists() else None

    @property
    def record(self) -> Record:
        if isinstance(self._stored, Record):
            return self._stored
        reason = f"its {RECORD} {self.damage.cause}" if self.damage else f"the job was killed before it wrote {RECORD}"
        return Record(outcome="failed", reason=reason)

    @property
    def outcome(self) -> str:
        """That of its record, except that a run which has not ended, or whose command was stopped, has not failed.

        A command writes run.json for a job that dies under it, so only a job that outlived or shared its command's
        death leaves none.
        """
        if isinstance(self._stored, Record):
            return "interrupted" if self._stored.reason == INTERRUPTED else self._stored.outcome
        if self.damage:
            return "failed"
        return "running" if _is_training(self.folder.parents[3], self.spec.batch) else "interrupted"

    @property
    def finished(self) -> bool:
        return self.record.finished

    @property
    def counts(self) -> bool:
        """A run that was stopped on purpose, or before its clock started, has not failed. It is still to train."""
        if isinstance(record := self._stored, Record):
            return record.outcome != "stopped" and (record.reason != INTERRUPTED or bool(record.clock_start))
        return bool(self.damage) or (self.folder / "trainer").exists()

    @property
    def models(self) -> dict[str, str]:
        """Each behavior's, in its folder."""
        return {name: measured.model for name, measured in (self.record.behaviors or {}).items() if measured.model}

    def evaluation_folder(self, key: str) -> Path:
        return self.folder / "evaluations" / key

    def read_evaluation(self, key: str) -> Evaluation | Damaged:
        return _read(self.evaluation_folder(key) / EVALUATION, Evaluation, _fault_in_evaluation)

    def evaluation(self, key: str | None) -> Evaluation | None:
        return found if key and isinstance(found := self.read_evaluation(key), Evaluation) else None


def _is_training(results: Path, batch: str) -> bool:
    """Whether the command of that batch is still at work. One that was killed has left its folder, but no lock."""
    if not (results / BATCHES / batch).is_dir():
        return False
    from mlagents_bench.system import locks  # late, since stored results also open where nothing can be trained

    try:
        with locks.locked(results / BATCHES, wait=False):
            return False
    except OSError as refusal:
        return isinstance(refusal, TimeoutError)


def _read(path: Path, kind: type[T], fault: Callable[[T], str | None]) -> T | Damaged:
    try:
        return read(path, kind, fault=fault)
    except Newer:
        raise
    except Damaged as damage:
        return damage


def _fault_in_spec(spec: Spec) -> str | None:
    named = spec.trainer.get("behaviors", {})
    every = [*named.values(), spec.trainer.get("default_settings", {})] if isinstance(named, dict) else [None]
    return None if all(isinstance(settings, dict) for settings in every) else "trainer has a wrong value"


def _fault_in_record(record: Record) -> str | None:
    needed = ["cores", "cpu_set"] if record.cpu_set or record.usage else []
    needed += ["host", "cpu_set", "clock_start", "seconds", "behaviors"] if record.finished else []
    absent = [key for key in needed if not getattr(record, key)]
    elsewhere = record.host and record.host.kernel.startswith(("Windows", "macOS"))  # which count only the first
    absent += [
        f"usage.{key}" for key in DISTURBANCES[: 1 if elsewhere else None] if record.usage and key not in record.usage
    ]
    crossings = [(measured.steps_to_goal, measured.seconds_to_goal) for measured in (record.behaviors or {}).values()]
    if record.outcome == "reached" and all(None in crossing for crossing in crossings):
        absent.append("steps_to_goal or seconds_to_goal")
    return f"{absent[0]} is missing" if absent else None


def _fault_in_evaluation(evaluation: Evaluation) -> str | None:
    played = (evaluation.behaviors or {}).values()
    return None if (played or evaluation.reason) and all(one.returns for one in played) else "behaviors is missing"


def attempt_folder(results: Path, spec: Spec) -> Path:
    return Path(results, spec.study, "runs", slug(spec.configuration), f"seed{spec.seed}-{spec.batch}")


def open_attempt(folder: Path) -> Attempt | Damaged:
    spec = _read(folder / SPEC, Spec, _fault_in_spec)
    return spec if isinstance(spec, Damaged) else Attempt(folder, spec)


def attempts(study: Path) -> list[Attempt]:
    """Those whose spec can be read, oldest first: batch ids sort by time."""
    opened = (open_attempt(path.parent) for path in study.glob(f"runs/*/*/{SPEC}"))
    found = [attempt for attempt in opened if isinstance(attempt, Attempt)]
    return sorted(found, key=lambda attempt: (attempt.spec.batch, attempt.folder))


def match(slots: list[Slot], stored: list[Attempt], since: str) -> list[Attempt | None]:
    """The latest attempt for each run.

    A run first takes what was trained under its own name. Failing that, it takes a finished attempt with its key
    that no other run has, so renaming retrains nothing, while two identical configurations never share a run.
    Last comes the attempt that the planner has found it can reuse.
    """
    wanted = {slot.key for slot in slots}
    latest: dict[str, dict[str, Attempt]] = defaultdict(dict)
    for attempt in stored:
        if attempt.spec.batch >= since and attempt.spec.key in wanted and attempt.counts:
            latest[attempt.spec.key][attempt.spec.configuration] = attempt
    own = [latest[slot.key].pop(slot.configuration, None) for slot in slots]

    def adopt(key: str) -> Attempt | None:
        name = next((name for name, attempt in latest[key].items() if attempt.finished), None)
        return None if name is None else latest[key].pop(name)

    found = [attempt or adopt(slot.key) for slot, attempt in zip(slots, own, strict=True)]
    reusable = {attempt.id: attempt for attempt in stored} if any(slot.reuses for slot in slots) else {}
    return [reusable.get(slot.reuses) if slot.reuses else one for slot, one in zip(slots, found, strict=True)]
