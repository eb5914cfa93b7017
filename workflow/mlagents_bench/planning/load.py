"""Loads a study: checks it, and works out each of its configurations."""

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from mlagents_bench import assets, files, store
from mlagents_bench.contract import MLAGENTS, Budget, Identity, Play, Settings, behaviors
from mlagents_bench.planning import effects, notices, schedule, stacks
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup, cannot_run, label
from mlagents_bench.players.argument_files import ArgumentFiles
from mlagents_bench.players.find import Finder
from mlagents_bench.players.player import Player
from mlagents_bench.runtimes import stack
from mlagents_bench.study import checks, trainer_file, trainer_values, trainers
from mlagents_bench.study.configurations import Entry, expand
from mlagents_bench.study.dotted import given_twice
from mlagents_bench.study.environment import Environment
from mlagents_bench.study.factors import FOR_JOB
from mlagents_bench.study.model import Study
from mlagents_bench.study.named_files import NamedFiles
from mlagents_bench.study.resolve import Resolved, resolve, resolve_goal
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import host

METHOD = 1  # rises when the way of measuring changes, which retrains every run
ARGUMENT_FILES = "argument_files"  # among an identity's factors: the digest of the files that the arguments name
SLURM_DEFAULTS = {"cpus": 2, "smt": False}  # a job has no "all that are allowed" until it has asked for some


@dataclass(frozen=True)
class Loaded:
    manifest: store.Manifest
    seeds: list[int]
    setups: dict[str, Setup]
    notices: list[str]
    fewer_seeds: dict[str, int] = field(default_factory=dict)  # configurations that have only so many, the first


def load(document: Document, request: Request, name: str = "", finder: Finder | None = None) -> Loaded:
    """By default it is named after its file."""
    study = checked(document, request.slurm)
    entries = expand(study, document, host.cores())
    loader = Loader(study, document, request, entries, name or document.path.stem, finder)
    pairs = [loader.configure(entry) for entry in entries]
    manifest = loader.manifest([configuration for configuration, _ in pairs])
    said = [*loader.notices, *notices.on_design(study, entries, manifest.configurations), *manifest.notes]
    setups = {configuration.name: setup for configuration, setup in pairs if not configuration.not_run}
    return Loaded(manifest, study.seed_list, setups, said)


def checked(document: Document, slurm: bool) -> Study:
    store.check_name(document.path.stem, document.path, "rename the file.")
    study = checks.check(Study, document.data, document)
    trainer_values.refuse_text_for_false(document, trainer_values.LESSON_SWITCHES)
    if slurm and study.scaling:
        fix = "use a matrix of envs and cpus, or run it without --slurm inside an allocation of a whole node."
        raise document.error(["scaling"], "is sized to this host, and Slurm's jobs run on others", fix)
    unset = {name: value for name, value in SLURM_DEFAULTS.items() if slurm and getattr(study.defaults, name) is None}
    study.defaults = study.defaults.model_copy(update=unset)
    return study


def _name_the_defaults(configurations: list[store.Configuration]) -> None:
    """Of a factor that some of them set, so that a table has no blank there, and a command says `cpu`."""
    for name in (name for name in ("device", "stack") if any(name in one.factors for one in configurations)):
        for one in configurations:
            one.factors.setdefault(name, one.usual[name])


@cache
def _accelerator() -> str:
    return files.digest_files(dict(files.walk(assets.ACCELERATOR)))


class Loader:
    """Holds what a study's configurations share."""

    def __init__(
        self,
        study: Study,
        document: Document,
        request: Request,
        entries: list[Entry],
        name: str,
        finder: Finder | None = None,
    ) -> None:
        self._name = name
        self._study, self._document, self._request, beside = study, document, request, document.path.parent
        if not os.path.isfile(path := beside / study.trainer):  # noqa: PTH113  (Path raises on a long name)
            raise document.error(["trainer"], f"there is no file {path}", "give a path relative to the study.")
        self._own_stacks = stacks.OwnStacks(study, document, entries)
        self.trainer = trainer_file.read(path, self._own_stacks.have_plugins)
        self.finder = finder or Finder(
            document, request.runtime, request.engine, [request.results, document.path, path]
        )
        # It need not exist, as in a published site: only a file that is not found is an error.
        stated = None if study.working_folder is None else beside / Path(study.working_folder).expanduser()
        self.files = NamedFiles(self.trainer.document, document, stated, request.folder)
        folders = [beside, path.parent, *filter(None, [stated])]
        self._argument_files = ArgumentFiles(folders, not_read=[request.results, document.path])
        self._baseline = study.baseline or entries[0].name
        self._budget = study.budget.model_dump(exclude_none=True) if study.budget else {}
        self._published = study.published.model_dump()["figures"] if study.published else {}
        baseline = next(entry for entry in entries if entry.name == self._baseline)
        self._time_scale = resolve(baseline, study, self.trainer, document).factors["time_scale"]

    @property
    def notices(self) -> list[str]:
        said = [*self.trainer.notices, *self.files.notices, *self.finder.notices, *self._document.notices]
        return [*said, *given_twice(self._document)]

    def configure(self, entry: Entry) -> tuple[store.Configuration, Setup]:
        resolved = resolve(entry, self._study, self.trainer, self._document)
        named, asked = dict[str, Path](), self._study.evaluation
        player = self.finder.find(Environment(**resolved.factors["environment"]))
        own = self._own_stacks.of(resolved.factors, entry.keys)
        effects.check(entry, resolved, player, own, self._document)
        settings = self.files.by_content(resolved.trainer, named)
        trainer = trainers.trainer_for(behaviors(settings)[0])
        play = schedule.evaluation(asked, settings, self._time_scale) if asked else None
        pins, labels = stacks.shipped(resolved.factors, trainer), {"environment": label(resolved.factors, player)}
        labels |= {"stack": own.label if own else pins} if own or pins != trainer.stack else {}
        software = files.digest([stack.digest(pins), own.digest]) if own else stack.digest(pins)
        configuration = store.Configuration(
            name=entry.name,
            factors=self.files.by_content(resolved.factors, {}) | labels,
            engine=player.engine,
            framework=trainer.name,
            not_run=cannot_run(resolved.factors, player, pins, self._request),
            trainer=settings,
            published=self._published.get(entry.name, {}),
        )
        return configuration, Setup(
            study=self._name,
            configuration=entry.name,
            identity=self._identity(resolved, settings, player, trainer, play, software),
            player=player,
            files=named,
            place=f"{self._document.place(entry.keys)}: {entry.name}",
            trainer=trainer.name,
            stack=pins,
            own_stack=own,
            evaluation=play,
        )

    def _identity(
        self,
        resolved: Resolved,
        settings: Settings,
        player: Player,
        trainer: trainers.Trainer,
        play: Play | None,
        software: str,
    ) -> Identity:
        every = self._study.evaluation.every if self._study.evaluation and trainer.can_pause else None
        factors = {name: resolved.factors[name] for name in FOR_JOB if name in resolved.factors}
        if self._study.ceiling and "accelerate" in factors and factors["mode"] == "player":
            factors["ceiling"] = True
        arguments = [resolved.factors["player_args"], resolved.factors["environment"].get("arguments")]
        if named_by_arguments := self._argument_files.digest(player, arguments):
            factors[ARGUMENT_FILES] = named_by_arguments
        return Identity(
            method=METHOD,
            runtime=self._request.runtime,
            engine=player.engine,
            stack=software,
            player=player.digest,
            goal=resolve_goal(self._study.goal, settings, self._document) if self._study.goal else None,
            budget=Budget(**self._budget),
            factors=factors,
            trainer=settings,
            framework=None if trainer.name == MLAGENTS else trainer.name,
            evaluation=replace(play, every=every) if play and every else None,
            accelerator=_accelerator() if "accelerate" in resolved.factors else None,
        )

    def manifest(self, configurations: list[store.Configuration]) -> store.Manifest:
        study, document = self._study, self._document
        _name_the_defaults(configurations)
        options = {"runtime": self._request.runtime, "engine": self._request.engine}
        baseline = next(configuration for configuration in configurations if configuration.name == self._baseline)
        return store.Manifest(
            name=self._name,
            title=study.title or self._name,
            goal=study.goal.model_dump(exclude_none=True) if study.goal else None,
            budget=self._budget,
            baseline=self._baseline,
            require=schedule.requirement(study, configurations, document),
            evaluation=study.evaluation.model_dump(exclude_none=True) if study.evaluation else None,
            configurations=configurations,
            scaling=study.scaling,
            source={"study": document.data, "trainer": self.trainer.settings, **options},
            published_source=study.published.source if study.published else "",
            notes=[
                *notices.on_goal(study, configurations, document),
                *notices.on_baseline(baseline),
                *notices.on_host(),
            ],
            max_seeds=study.max_seeds if study.seeds == "auto" else None,
        )
