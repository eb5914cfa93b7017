"""Decides which runs are still to train, why, and in what order."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from mlagents_bench import files, store
from mlagents_bench.contract import Budget, Identity, Limits, Play, Spec, as_json, behaviors
from mlagents_bench.errors import bad_input
from mlagents_bench.planning import reuse
from mlagents_bench.planning.identity import adopt_equal_runs, identity_of, meaning
from mlagents_bench.planning.load import ARGUMENT_FILES, Loaded, load
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup, seeded
from mlagents_bench.store import ownership
from mlagents_bench.study import yamlfile
from mlagents_bench.study.model import LEAST_SEEDS, MOST_RUNS

STALL_SECONDS, STOP_SECONDS = 600, 60
EDITOR_SECONDS = 1800  # to open the project, all of which it may have to import
WHAT_CHANGED = {"stack": "the stack's packages", "player": "the player", "method": "the method of measuring"}
WHAT_CHANGED |= {"accelerator": "mlagents-fast", f"factors.{ARGUMENT_FILES}": "a file that the arguments name"}


@dataclass(frozen=True)
class Run:
    spec: Spec
    setup: Setup
    why: str

    @classmethod
    def of(cls, setup: Setup, seed: int, batch: str, order: int, why: str = "new", cap: Budget | None = None) -> Self:
        spec = Spec(
            study=setup.study,
            configuration=setup.configuration,
            seed=seed,
            key=setup.key(seed),
            batch=batch,
            order=order,
            limits=_limits(setup.identity),
            cap=cap,
            **vars(replace(setup.identity, evaluation=seeded(setup.identity.evaluation, seed))),
        )
        return cls(spec, setup, why)

    @property
    def most_steps(self) -> int:
        """The budget, or else max_steps: whichever would end it first."""
        max_steps = max(settings["max_steps"] for settings in behaviors(self.spec.trainer))
        return int(min(max_steps, self.spec.budget.steps or max_steps))


@dataclass(frozen=True)
class Unevaluated:
    """A run, trained or still to train, whose models are still to play."""

    attempt: store.Attempt  # by its absolute path, since jobs work in other folders
    asked: Play
    setup: Setup


@dataclass(frozen=True)
class StudyPlan:
    loaded: Loaded
    manifest: store.Manifest
    matched: list[store.Attempt | None]  # the latest attempt at each of the manifest's runs
    to_train: list[Run]
    to_evaluate: list[Unevaluated]
    tabled: bool  # whether the tables already show this study as it is
    current: bool  # and the report too


def plan(request: Request) -> list[StudyPlan]:
    """`request` must name its runtime."""
    paths: dict[str, Path] = {}
    for path in request.studies:
        if (first := paths.setdefault(path.stem.casefold(), path)) != path and first.resolve() != path.resolve():
            raise bad_input(path, "", f"has the same name as {paths[path.stem.casefold()]}", "rename one of them.")
    loaded = [load(yamlfile.read(path), request) for path in paths.values()]
    if (runs := sum(len(study.setups) * len(study.seeds) for study in loaded)) > MOST_RUNS:
        cause = f"together the studies have {runs:,} runs, above the limit of {MOST_RUNS:,}"
        raise bad_input(request.studies[-1], "", cause, "run them one at a time.")
    return [plan_study(study, request) for study in loaded]


def plan_study(study: Loaded, request: Request, seeds: Mapping[str, int] | None = None) -> StudyPlan:
    """Under `seeds: auto`, `seeds` says how many each configuration is to have at least."""
    stored, since, before = _stored(study, request)
    slots = [
        _slot(setup, seed)
        for number, seed in enumerate(study.seeds)
        for name, setup in study.setups.items()
        if number < study.fewer_seeds.get(name, len(study.seeds))
    ]
    adopt_equal_runs(slots, study.setups, stored, since)
    if reuse.mark(slots, study.setups, stored, since, before.runs if before else []):
        study.notices.extend({reuse.ALL_OR_NONE} - set(study.notices))
    if study.manifest.max_seeds:
        slots = _so_far(study, slots, store.match(slots, stored, since), seeds or {})
    manifest = study.manifest.model_copy(update={"runs": slots, "since": since})
    matched = store.match(slots, stored, since)
    latest = list(zip(slots, matched, strict=True))
    to_train = _to_train(study, latest, stored, request.batch)
    to_evaluate = list(_to_evaluate(study, latest, to_train, request.results))
    folder = request.results / manifest.name
    tabled = not (to_train or to_evaluate) and store.has_tables(folder, store.state(manifest, matched))
    return StudyPlan(study, manifest, matched, to_train, to_evaluate, tabled, tabled and store.is_reported(folder))


def _so_far(
    study: Loaded, slots: list[store.Slot], matched: list[store.Attempt | None], wanted: Mapping[str, int]
) -> list[store.Slot]:
    """Each configuration's first seeds: those that it has, and at least enough for an interval."""
    number = {seed: number for number, seed in enumerate(study.seeds, 1)}
    counts = {name: max(LEAST_SEEDS, wanted.get(name, 0)) for name in study.setups}
    for slot, attempt in zip(slots, matched, strict=True):
        if attempt and number[slot.seed] == counts[slot.configuration] + 1:
            counts[slot.configuration] += 1
    return [slot for slot in slots if number[slot.seed] <= counts[slot.configuration]]


def _slot(setup: Setup, seed: int) -> store.Slot:
    evaluation = files.digest(as_json(seeded(setup.evaluation, seed))) if setup.evaluation else None
    return store.Slot(configuration=setup.configuration, seed=seed, key=setup.key(seed), evaluation=evaluation)


def _stored(study: Loaded, request: Request) -> tuple[list[store.Attempt], str, store.Manifest | None]:
    """The study's attempts, the first batch of them that counts, and the study as it was last planned."""
    folder = request.results / study.manifest.name
    store.check_room(request.results, [folder.name])
    study.notices.extend(store.windows_notices(folder.name))
    stored = store.attempts(folder)
    before = _stored_manifest(folder, bool(stored), study.notices)
    if before and before.imported:
        raise bad_input(folder, "", "holds imported runs under this study's name", "rename the study file.")
    return stored, request.batch if request.again else before.since if before else "", before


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


Latest = list[tuple[store.Slot, store.Attempt | None]]


def _to_train(study: Loaded, latest: Latest, stored: list[store.Attempt], batch: str) -> list[Run]:
    """A block for each seed, shuffled."""
    last_tried = {(attempt.spec.configuration, attempt.spec.seed): attempt for attempt in stored}
    blocks: dict[int, list[tuple[Setup, str]]] = defaultdict(list)
    for slot, attempt in latest:
        if not (attempt and attempt.finished):
            setup, earlier = study.setups[slot.configuration], last_tried.get((slot.configuration, slot.seed))
            blocks[slot.seed].append((setup, _why(setup.identity, attempt, earlier)))
    first, runs = 1 + sum(attempt.spec.batch == batch for attempt in stored), list[Run]()  # after earlier rounds
    for seed, block in blocks.items():
        random.Random(f"{batch} {seed}").shuffle(block)
        runs += [Run.of(setup, seed, batch, order, why) for order, (setup, why) in enumerate(block, first + len(runs))]
    return runs


def _to_evaluate(study: Loaded, latest: Latest, to_train: list[Run], results: Path) -> Iterator[Unevaluated]:
    coming = {(run.spec.configuration, run.spec.seed): run.spec for run in to_train}
    for slot, attempt in latest:
        setup = study.setups[slot.configuration]
        if not slot.cut and (asked := seeded(setup.evaluation, slot.seed)):
            if spec := coming.get((slot.configuration, slot.seed)):
                attempt = store.Attempt(store.attempt_folder(results, spec), spec)
            if attempt and not ((played := attempt.evaluation(slot.evaluation)) and played.behaviors):
                yield Unevaluated(store.Attempt(attempt.folder.resolve(), attempt.spec), asked, setup)


def _limits(identity: Identity) -> Limits:
    """Each leaves the trainer time to give up on its player first."""
    wait = 2 * identity.trainer["env_settings"]["timeout_wait"]
    editor = EDITOR_SECONDS if identity.factors["mode"] == "editor" else None
    return Limits(stall_seconds=STALL_SECONDS + wait, grace_seconds=STOP_SECONDS + wait, editor_seconds=editor)


def _why(identity: Identity, attempt: store.Attempt | None, earlier: store.Attempt | None) -> str:
    if attempt and attempt.outcome in ("running", "interrupted"):
        return "another command is training it" if attempt.outcome == "running" else "it was interrupted"
    if attempt:
        return attempt.record.reason if attempt.damage else f"failed before: {attempt.record.reason}"
    if not (earlier and earlier.counts):
        return "new"
    was = identity_of(earlier.spec)
    changes = [WHAT_CHANGED.get(key, key) for key in _differences(meaning(identity), meaning(was))]
    return f"changed: {', '.join(changes[:4])}{', ...' if len(changes) > 4 else ''}" if changes else "--again"


def _differences(now: dict[str, Any], was: dict[str, Any]) -> Iterator[str]:
    for key in now | was:
        if isinstance(now.get(key), dict) and isinstance(was.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _differences(now[key], was[key]))
        elif now.get(key) != was.get(key):
            yield key
