"""Loads a study: checks it, and works out what each of its configurations comes to on this host."""

import itertools
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlagents_bench import store
from mlagents_bench.planning import effects, schedule
from mlagents_bench.players.find import Finder
from mlagents_bench.players.player import Player
from mlagents_bench.runtimes import stack
from mlagents_bench.study import checks, trainer_file, trainer_values, trainers, yamlfile
from mlagents_bench.study.configurations import Entry, expand
from mlagents_bench.study.dotted import given_twice
from mlagents_bench.study.model import Environment, Study
from mlagents_bench.study.named_files import NamedFiles
from mlagents_bench.study.resolve import JOB_FACTORS, resolve, resolve_goal
from mlagents_bench.system import host

SEEDS_FOR_INTERVALS = 6
SLURM_DEFAULTS = {"cpus": 2, "smt": False}  # a job has no "all that are allowed" until it has asked for some


class Setup(BaseModel):
    """A configuration that can run here."""

    identity: dict[str, Any]  # all that decides a run's result, but for the seed
    player: Player
    files: dict[str, Path]
    place: str  # in the study file
    stack: str
    evaluation: dict[str, Any] | None = None  # but for the seed. It is no part of the identity.


@dataclass(frozen=True)
class Loaded:
    manifest: store.Manifest
    seeds: list[int]
    setups: dict[str, Setup]
    notices: list[str]


def load(
    path: Path, runtime: str, engine: str, results: Path, slurm: bool = False, working: Path | None = None
) -> Loaded:
    """`working` is the folder that the command was given in, if this process is in another."""
    return load_document(yamlfile.read(path), runtime, engine, results, slurm, working)


def load_document(
    document: yamlfile.Document, runtime: str, engine: str, results: Path, slurm: bool, working: Path | None
) -> Loaded:
    path = document.path
    store.check_name(path.stem, path, "rename the file.")
    study = checks.check(Study, document.data, document)
    if slurm:
        if study.scaling:
            fix = "use a matrix of envs and cpus, or run it without --slurm inside an allocation of a whole node."
            raise document.error(["scaling"], "is sized to this host, and Slurm's jobs run on others", fix)
        unset = {name: value for name, value in SLURM_DEFAULTS.items() if getattr(study.defaults, name) is None}
        study.defaults = study.defaults.model_copy(update=unset)
    entries = expand(study, document, host.cores())
    if not os.path.isfile(trainer_path := path.parent / study.trainer):  # noqa: PTH113  (Path raises on a long name)
        raise document.error(["trainer"], f"there is no file {trainer_path}", "give a path relative to the study.")
    trainer = trainer_file.read(trainer_path)
    finder = Finder(document, runtime, engine, not_the_player=[results, path, trainer_path])
    named_files = NamedFiles(trainer.document, document, _stated_folder(study, document), working or Path.cwd())
    budget = study.budget.model_dump(exclude_none=True) if study.budget else {}
    published = study.published.model_dump()["figures"] if study.published else {}

    baseline = study.baseline or entries[0].name
    resolutions = {entry.name: resolve(entry, study, trainer, document) for entry in entries}
    time_scale = resolutions[baseline].factors["time_scale"]

    configurations, setups = [], {}
    for entry in entries:
        resolved = resolutions[entry.name]
        player = finder.find(Environment(**resolved.factors["environment"]))
        effects.check(entry, resolved, player, document)
        framework = trainers.stack_of(store.behaviors(resolved.trainer)[0])
        named: dict[str, Path] = {}
        settings = named_files.by_content(resolved.trainer, named)
        not_run = _cannot_run(resolved.factors, player, runtime, slurm)
        shown = named_files.by_content(resolved.factors, {}) | {"environment": _label(resolved.factors, player)}
        configurations.append(
            store.Configuration(
                name=entry.name,
                factors=shown,
                engine=player.engine,
                framework=framework,
                not_run=not_run,
                trainer=settings,
                published=published.get(entry.name, {}),
            )
        )
        identity = {
            "runtime": runtime,
            "engine": player.engine,
            "stack": stack.digest(framework),
            "player": player.digest,
            **({"goal": resolve_goal(study.goal, settings, document)} if study.goal else {}),
            "budget": budget,
            "factors": {name: resolved.factors[name] for name in JOB_FACTORS if name in resolved.factors},
            "trainer": settings,
        }
        evaluation = schedule.evaluation(study.evaluation, settings, time_scale) if study.evaluation else None
        if framework != stack.MLAGENTS:
            identity["framework"] = framework
            if evaluation and study.evaluation and study.evaluation.every:
                identity["evaluation"] = evaluation | {"every": study.evaluation.every}
        if not not_run:
            place = f"{document.place(entry.keys)}: {entry.name}"
            setups[entry.name] = Setup(
                identity=identity, player=player, files=named, place=place, stack=framework, evaluation=evaluation
            )

    manifest = store.Manifest(
        name=path.stem,
        title=study.title or path.stem,
        goal=study.goal.model_dump(exclude_none=True) if study.goal else None,
        budget=budget,
        baseline=baseline,
        require=schedule.requirement(study, configurations, document),
        evaluation=study.evaluation.model_dump(exclude_none=True) if study.evaluation else None,
        configurations=configurations,
        scaling=study.scaling,
        source={"study": document.data, "trainer": trainer.settings, "runtime": runtime, "engine": engine},
        published_source=study.published.source if study.published else "",
        notes=_goal_notes(study, configurations, document) if study.goal else [],
    )
    notices = [*trainer.notices, *named_files.notices, *finder.notices, *document.notices, *given_twice(document)]
    notices += [*trainer_values.in_lessons(document), *_notices(study, entries, configurations), *manifest.notes]
    return Loaded(manifest, study.seed_list, setups, notices)


def _stated_folder(study: Study, document: yamlfile.Document) -> Path | None:
    """It need not exist, as in a published site: only a file that is not found is an error."""
    if study.working_folder is None:
        return None
    return document.path.parent / Path(study.working_folder).expanduser()


def _label(factors: dict[str, Any], player: Player) -> str:
    """Tells apart the configurations that differ only in a Gymnasium environment's settings."""
    environment = factors["environment"]
    settings = environment.get("arguments", {}) | {
        key: environment[key] for key in environment.keys() & {"max_episode_steps"}
    }
    listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    return f"{player.label}({listed})" if listed else player.label


@cache
def _has_xvfb() -> bool:
    return shutil.which("Xvfb") is not None


def _cannot_run(factors: dict[str, Any], player: Player, runtime: str, slurm: bool) -> str | None:
    cores = host.cores()
    if factors["mode"] == "editor" and player.no_editor:
        return player.no_editor
    if factors["mode"] == "editor" and (runtime == "apptainer" or slurm):
        return "needs the Docker or the local runtime, on this host"
    if slurm:  # this host says nothing of the nodes
        return None
    if factors.get("cpus", 0) > len(cores):
        return f"needs {factors['cpus']} cores, and this host allows {len(cores)}"
    if factors.get("smt") and all(len(core.threads) == 1 for core in cores):
        return "needs SMT, and this host allows one thread of each core"
    if factors["graphics"] and runtime == "local" and not _has_xvfb():
        return "needs Xvfb and Mesa on this host, or the Docker runtime"
    return None


def _goal_notes(study: Study, configurations: list[store.Configuration], document: yamlfile.Document) -> list[str]:
    assert study.goal
    followed = [
        (configuration.name, settings)
        for configuration in configurations
        for settings in store.behaviors(configuration.trainer, study.goal.behavior)
    ]
    first = {name: settings["summary_freq"] for name, settings in reversed(followed)}
    if len(periods := {period: name for name, period in first.items()}) > 1:
        listed = " and ".join(f"{period:,} in {name}" for period, name in sorted(periods.items())[:2])
        cause = f"times to a goal cannot be compared across unequal summary_freq ({listed})"
        raise document.error(["goal"], cause, "give every configuration the same summary_freq, or remove the goal.")
    notes = []
    if study.goal.tag == store.REWARD_TAG and any(settings.get("self_play") is not None for _, settings in followed):
        notes.append(
            "Under self-play the opponent improves too, so mean reward says little about skill. "
            "Try goal: {tag: Self-play/ELO, reward: ...}."
        )
    if study.goal.tag == store.REWARD_TAG and any(settings["trainer_type"] == "poca" for _, settings in followed):
        notes.append(
            "Mean reward leaves out group rewards. "
            "If the game gives them, try goal: {tag: Environment/Group Cumulative Reward, reward: ...}."
        )
    return notes


def _notices(study: Study, entries: list[Entry], configurations: list[store.Configuration]) -> list[str]:
    notices = []
    seeds, players = sorted(study.seed_list), max(configuration.factors["envs"] for configuration in configurations)
    if len(seeds) < SEEDS_FOR_INTERVALS:
        notices.append(f"{len(seeds)} seed(s) are too few for 95% intervals on medians. Use {SEEDS_FOR_INTERVALS}.")
    if any(later - earlier < players for earlier, later in itertools.pairwise(seeds)):
        notices.append(f"Player i gets seed + i, so seeds less than {players} apart share players' random numbers.")
    if study.defaults.heatup_steps and not any("heatup_steps" in c.factors for c in configurations):
        notices.append("heatup_steps changes nothing here: only sac and tf_agents_dqn have a heat-up.")
    if study.evaluation and study.evaluation.every and any(c.framework == stack.MLAGENTS for c in configurations):
        notices.append("ML-Agents cannot pause to evaluate, so its runs are evaluated only at their end.")
    unseen = [
        entry.name
        for entry, resolved in zip(entries, configurations, strict=True)
        if (entry.factors.width or entry.factors.height)
        and (not resolved.factors["graphics"] or resolved.factors["mode"] == "editor")
    ]
    if unseen:
        notices.append(f"width and height change nothing in {unseen[0]}: only a player with graphics has a window.")
    return notices
