"""Decides which runs are still to train, why, and in what order."""

import random
import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from mlagents_bench import files, store
from mlagents_bench.errors import bad_input
from mlagents_bench.planning import schedule
from mlagents_bench.planning.load import Loaded, Setup, load
from mlagents_bench.store import ownership
from mlagents_bench.study.checks import Model
from mlagents_bench.study.model import MOST_RUNS

METHOD = 1  # rises when the way of measuring changes, which retrains every run
STALL_SECONDS = 600
STOP_SECONDS = 60
EDITOR_SECONDS = 1800  # to open the project, all of which it may have to import
WHAT_CHANGED = {"stack": "the stack's pins", "player": "the player", "method": "the method of measuring"}


class Request(Model):
    """One command's arguments. This is also the workflow's config."""

    studies: list[Path] = Field(min_length=1)
    results: Path = Path("results")
    runtime: Literal["auto", "docker", "apptainer", "local"] = "auto"
    engine: Literal["builtin", "unity"] = "builtin"
    again: bool = False
    slurm: bool = False
    batch: str = ""
    # Where the command was given. Snakemake plans again in another folder.
    folder: Annotated[Path, AfterValidator(lambda path: path.absolute())] = Field(default_factory=Path.cwd)


@dataclass(frozen=True)
class Run:
    spec: dict[str, Any]
    setup: Setup
    why: str


@dataclass(frozen=True)
class Unevaluated:
    """A run, trained or still to train, whose models are still to play."""

    attempt: store.Attempt
    asked: dict[str, Any]
    setup: Setup


@dataclass(frozen=True)
class StudyPlan:
    loaded: Loaded
    manifest: store.Manifest
    to_train: list[Run]
    to_evaluate: list[Unevaluated]
    current: bool  # whether the tables and the report already show this study as it is


def new_batch() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}-{secrets.token_hex(2)}"


def plan(request: Request) -> list[StudyPlan]:
    """`request` must name its runtime and its batch."""
    paths: dict[str, Path] = {}
    for path in request.studies:
        if (first := paths.setdefault(path.stem.casefold(), path)) != path and first.resolve() != path.resolve():
            raise bad_input(path, "", f"has the same name as {paths[path.stem.casefold()]}", "rename one of them.")
    options = (request.runtime, request.engine, request.results, request.slurm, request.folder)
    loaded = [load(path, *options) for path in paths.values()]
    if (runs := sum(len(study.setups) * len(study.seeds) for study in loaded)) > MOST_RUNS:
        cause = f"together the studies have {runs:,} runs, above the limit of {MOST_RUNS:,}"
        raise bad_input(request.studies[-1], "", cause, "run them one at a time.")
    return [_plan_study(study, request) for study in loaded]


def _plan_study(study: Loaded, request: Request) -> StudyPlan:
    folder = request.results / study.manifest.name
    store.check_room(request.results, [study.manifest.name])
    study.notices.extend(store.windows_notices(study.manifest.name))
    stored = store.attempts(folder)
    before = _stored_manifest(folder, bool(stored), study.notices)
    if before and before.imported:
        raise bad_input(folder, "", "holds imported runs under this study's name", "rename the study file.")
    since = request.batch if request.again else before.since if before else ""
    identities = {name: {"method": METHOD, **setup.identity} for name, setup in study.setups.items()}
    digests = {name: files.digest(identity) for name, identity in identities.items()}
    asked = {
        (name, seed): schedule.seeded(setup.evaluation, seed)
        for name, setup in study.setups.items()
        if setup.evaluation
        for seed in study.seeds
    }
    slots = [
        store.Slot(
            configuration=name,
            seed=seed,
            key=files.digest([digests[name], seed]),
            evaluation=files.digest(asked[name, seed]) if asked else None,
        )
        for seed in study.seeds
        for name in study.setups
    ]
    manifest = study.manifest.model_copy(update={"runs": slots, "since": since})
    matched = store.match(slots, stored, since)
    last_tried = {(attempt.spec["configuration"], attempt.spec["seed"]): attempt for attempt in stored}

    blocks: dict[int, list[tuple[store.Slot, str]]] = defaultdict(list)
    for slot, attempt in zip(slots, matched, strict=True):
        if not (attempt and attempt.finished):
            earlier = last_tried.get((slot.configuration, slot.seed))
            blocks[slot.seed].append((slot, _why(identities[slot.configuration], attempt, earlier)))
    shuffler, to_train = random.Random(request.batch), list[Run]()
    for block in blocks.values():
        shuffler.shuffle(block)
        for slot, why in block:
            identity = identities[slot.configuration]
            label = {"format": store.FORMAT, "study": manifest.name, **slot.model_dump(exclude={"evaluation"})}
            if "evaluation" in identity:
                identity = identity | {"evaluation": schedule.seeded(identity["evaluation"], slot.seed)}
            place = {"batch": request.batch, "order": len(to_train) + 1, "limits": _limits(identity)}
            to_train.append(Run(label | place | identity, study.setups[slot.configuration], why))
    coming = {
        (run.spec["configuration"], run.spec["seed"]): store.Attempt(
            store.attempt_folder(request.results, run.spec), run.spec
        )
        for run in to_train
        if asked
    }
    to_evaluate = [
        Unevaluated(attempt, asked[run], study.setups[slot.configuration])
        for slot, found in zip(slots, matched, strict=True)
        if (run := (slot.configuration, slot.seed)) in asked
        and (attempt := coming.get(run, found))
        and "behaviors" not in (attempt.evaluation(slot.evaluation) or {})
    ]
    state = store.state(manifest, matched)
    current = not (to_train or to_evaluate) and store.is_current(request.results, manifest.name, state)
    return StudyPlan(study, manifest, to_train, to_evaluate, current)


def _stored_manifest(folder: Path, has_runs: bool, notices: list[str]) -> store.Manifest | None:
    try:
        return store.wanted_manifest(folder) if ownership.is_study(folder) else None
    except store.Damaged as damage:
        if isinstance(damage, store.Newer):
            raise
        if not has_runs:  # they may be imported ones
            raise store.Damaged(damage.path, damage.cause, f"restore it, or move {folder} away.") from damage
        notices.append(f"{damage.path} {damage.cause}, and is written again.")
        return None


def _limits(identity: dict[str, Any]) -> dict[str, int]:
    """When the harness gives up on a trainer. Each leaves the trainer time to give up on its player first."""
    timeout_wait = identity["trainer"]["env_settings"]["timeout_wait"]
    limits = {"stall_seconds": STALL_SECONDS + 2 * timeout_wait, "grace_seconds": STOP_SECONDS + 2 * timeout_wait}
    return limits | ({"editor_seconds": EDITOR_SECONDS} if identity["factors"]["mode"] == "editor" else {})


def _why(identity: dict[str, Any], attempt: store.Attempt | None, earlier: store.Attempt | None) -> str:
    if attempt and attempt.damage:
        return str(attempt.record["reason"])
    if attempt:
        return f"failed before: {attempt.record['reason']}"
    if not (earlier and earlier.started):
        return "new"
    was = {key: earlier.spec.get(key) for key in (*identity, "goal", "framework", "evaluation")}
    if was["evaluation"]:
        was["evaluation"] = {key: value for key, value in was["evaluation"].items() if key != "seed"}
    changes = [WHAT_CHANGED.get(key, key) for key in _differences(identity, was)]
    return f"changed: {', '.join(changes[:4])}{', ...' if len(changes) > 4 else ''}" if changes else "--again"


def _differences(now: dict[str, Any], was: dict[str, Any]) -> Iterator[str]:
    for key in now | was:
        if isinstance(now.get(key), dict) and isinstance(was.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _differences(now[key], was[key]))
        elif now.get(key) != was.get(key):
            yield key
