"""The study that `init` writes for a user's own game."""

import dataclasses
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_bench import files, runtimes
from mlagents_bench.contract import on_gpu
from mlagents_bench.errors import bad_input
from mlagents_bench.planning.load import load
from mlagents_bench.planning.request import Request
from mlagents_bench.players import existing
from mlagents_bench.players.unity import hub, project
from mlagents_bench.study import named_files, trainer_file, trainers, yamlfile
from mlagents_bench.study.configurations import player_counts
from mlagents_bench.study.dotted import merge
from mlagents_bench.system import host

SAC_STEPS = 10_000  # it updates all the time, so its buffer does not set the length of a cycle
HEAD = """\
title: {title}
# Paths are relative to this file.
environment: {{{kind}: {game}}}
trainer: {trainer}
"""
WORKING_FOLDER = """\
# Where mlagents-learn is run, and so where the trainer file's demo_path and init_path start from.
working_folder: {}
"""
NO_GOAL = """
# With no goal, configurations are ranked by steps per second. To rank them by time to a reward, add:
# goal: {{reward: 1.0}}

# Whichever is spent first ends a run. The steps allow for warm-up and three whole updates or more.
budget: {{steps: {}, seconds: 900}}
"""
PLAYERS = """\
# Six is the least that gives 95% intervals.
seeds: 6

# Numbers of players for {host}.
matrix:
  envs: {players}
"""
CAMERA = """
# Factors for every configuration. Agents that see through a camera need:
# defaults: {graphics: true}
"""
NO_GPU = """
# Factors for every configuration. The trainer file asks for a GPU, and this host has none.
# Agents that see through a camera also need graphics: true.
defaults: {device: cpu}
"""
SEES = """
# Factors for every configuration. The run's timers show pictures being decoded, so its agents need graphics.
defaults: {{graphics: true{}}}
"""
MORE = """
# More to try. Areas need a scene that reads --num-areas.
{0}configurations:
{1}#   nine-areas: {{areas: 9}}
#   threaded: {{threaded: true}}
#   fast: {{accelerate: true}}
"""


class Game(NamedTuple):
    kind: str  # the key of `environment`
    path: Path
    has_local_editor: bool = False  # whose licence is the Hub's, and so reaches no container

    @classmethod
    def at(cls, path: Path) -> "Game":
        """Raises existing.Unusable."""
        if existing.is_project(path):
            return cls("unity_project", path.resolve(), bool(hub.local_editor(project.version_of(path))))
        existing.check(executable := existing.locate(path))
        return cls("build", executable)


class Draft(NamedTuple):
    study: Path
    files: dict[Path, str]
    needs_local: bool  # as its runtime
    options: tuple[str, ...] = ()  # of the next command
    notes: tuple[str, ...] = ()


def given_game(build: Path) -> Game:
    try:
        return Game.at(build)
    except existing.Unusable as problem:
        raise bad_input("--build", "", *problem.args) from problem


def file_name(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-").lower()[:40] or "game"


def of_game(config: Path, build: Path, trainer: Path) -> Draft:
    game, settings = given_game(build), trainer_file.read(trainer).settings
    study = config / "studies" / f"players-{file_name(build.resolve().stem)}.yaml"
    players = player_counts(host.cores(), beyond=2 if len(host.cores()) <= 2 else 1)
    lacks = {limit for own in behaviors(settings) for limit in trainers.trainer_for(own).lacks}
    title, editor = f"How many players train {game.path.stem} fastest?", ""
    if game.kind == "unity_project" and "editor" not in lacks:
        draws = not game.has_local_editor or runtimes.named("local").has_display
        title = f"How much faster do headless builds of {game.path.name} train than the Editor?"
        editor = f"  editor: {{mode: editor{', graphics: true' * draws}}}\n"
    working = Path.cwd() if named_files.needs_stating(settings, trainer.resolve(), study, Path.cwd()) else None
    text = head(study, title, game, trainer, working) + NO_GOAL.format(steps_for_a_rate(settings))
    text += PLAYERS.format(host=host.describe().label, players=[1] if "several players" in lacks else players)
    text += defaults(settings) + MORE.format("" if editor else "# ", editor)
    check(study, text, game, trainer)
    return Draft(study, {study: text}, game.has_local_editor)


def behaviors(settings: dict[str, Any]) -> list[dict[str, Any]]:
    return [merge(settings.get("default_settings", {}), own) for own in (settings["behaviors"] or {"": {}}).values()]


def steps_for_a_rate(settings: dict[str, Any]) -> int:
    def steps(behavior: dict[str, Any]) -> int:
        hyperparameters = behavior.get("hyperparameters") or {}
        if behavior.get("trainer_type") == "sac":
            return int(hyperparameters.get("buffer_init_steps") or 0) + SAC_STEPS
        return max(2000, 5 * int(hyperparameters.get("buffer_size") or trainers.DEFAULT_BUFFER))

    return max(map(steps, behaviors(settings)))


def head(study: Path, title: str, game: Game, trainer: Path, working: Path | None) -> str:
    def quoted(path: Path) -> str:
        return json.dumps(files.way(path.resolve(), study.resolve().parent), ensure_ascii=False)

    title = json.dumps(title, ensure_ascii=False)
    text = HEAD.format(title=title, kind=game.kind, game=quoted(game.path), trainer=quoted(trainer))
    return text + (WORKING_FOLDER.format(quoted(working)) if working else "")


def defaults(settings: dict[str, Any], has_cameras: bool = False) -> str:
    lacks_gpu = on_gpu(settings) and not host.has_gpu()
    if has_cameras:
        return SEES.format(", device: cpu" if lacks_gpu else "")
    return NO_GPU if lacks_gpu else CAMERA


def check(study: Path, text: str, game: Game, trainer: Path) -> None:
    """Plans the study as `run` will. Its folder is not there yet, so no path can lead through it."""
    document = yamlfile.parse(study, os.fsencode(text))
    whole = {"environment": {game.kind: str(game.path)}, "trainer": str(trainer.resolve())}
    document = dataclasses.replace(document, data=document.data | whole)
    runtime = "local" if game.has_local_editor or host.SYSTEM != host.LINUX else "docker"
    request = Request(studies=[study], runtime=runtime, results=study.parents[2] / "results")
    for notice in load(document, request).notices:
        print(f"Note: {notice}")
