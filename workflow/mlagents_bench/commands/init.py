"""`mlagents-bench init`: writes a config folder, with the shipped studies or with one for the user's own build."""

import dataclasses
import json
import os
import re
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.errors import bad_input
from mlagents_bench.planning.load import load
from mlagents_bench.planning.request import Request
from mlagents_bench.players import existing
from mlagents_bench.study import named_files, trainer_file, trainers, yamlfile
from mlagents_bench.study.configurations import player_counts
from mlagents_bench.study.dotted import merge
from mlagents_bench.system import host

DEFAULT_BUFFER = 10_240
SAC_STEPS = 10_000  # it updates all the time, so its buffer does not set the length of a cycle
STUDY = """\
title: {title}
# Paths are relative to this file.
environment: {{build: {build}}}
trainer: {trainer}
{working_folder}
# With no goal, configurations are ranked by steps per second. To rank them by time to a reward, add:
# goal: {{reward: 1.0}}

# Whichever is spent first ends a run. The steps allow for warm-up and three whole updates or more.
budget: {{steps: {steps}, seconds: 900}}
# Six is the least that gives 95% intervals.
seeds: 6

# Numbers of players for {host}.
matrix:
  envs: {players}

# Factors for every configuration. Agents that see through a camera need:
# defaults: {{graphics: true}}

# More to try. Areas need a scene that reads --num-areas.
# configurations:
#   nine-areas: {{areas: 9}}
#   threaded: {{threaded: true}}
"""
PROFILE = "profiles/default/config.yaml"
SNAKEFILE = """\
# `snakemake --cores all` does what `mlagents-bench run` does. Your own rules can take results/STUDY/runs.csv as input.
from mlagents_bench.assets import SNAKEFILE

configfile: "config/config.yaml"

include: SNAKEFILE

rule default:
    default_target: True
    input: rules.all.output
    localrule: True
"""
WORKING_FOLDER = """\
# Where mlagents-learn is run, and so where the trainer file's demo_path and init_path start from.
working_folder: {}
"""


def init(folder: Path, build: Path | None, trainer: Path | None) -> list[Path]:
    """Returns the files written. It writes none if one of them is already there with other content."""
    if (build is None) != (trainer is None):
        raise bad_input("--build and --trainer", "", "go together", "give both, or neither.")
    config = folder / "config"
    if build and trainer:
        name = "players-" + (re.sub(r"\W+", "-", build.resolve().stem).strip("-").lower()[:40] or "game")
        study = config / "studies" / f"{name}.yaml"
        contents = {study: _own_study(study, build, trainer)}
        if not (config / "config.yaml").exists():
            contents[config / "config.yaml"] = f"studies:\n  - config/studies/{study.name}\n"
    else:
        contents = {config / name: path.read_text(encoding="utf-8") for name, path in files.walk(assets.CONFIG)}
    for path, text in contents.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise bad_input(path, "", "is already there, and differs", "move it away, or name another folder.")
    if not any((folder / name).exists() for name in ("Snakefile", "snakefile", "workflow", "profiles/default")):
        contents[folder / "Snakefile"] = SNAKEFILE
        contents[folder / PROFILE] = (assets.ROOT / PROFILE).read_text(encoding="utf-8")
    for path, text in contents.items():
        files.write_text(path, text)
    return list(contents)


def _own_study(study: Path, build: Path, trainer: Path) -> str:
    try:
        executable = existing.locate(build)
        existing.check(executable)
    except existing.Unusable as problem:
        raise bad_input("--build", "", *problem.args) from problem
    settings = trainer_file.read(trainer).settings
    steps, players = [], player_counts(host.cores(), beyond=2 if len(host.cores()) <= 2 else 1)
    for own in (settings.get("behaviors") or {"": {}}).values():
        behavior = merge(settings.get("default_settings", {}), own)
        hyperparameters = behavior.get("hyperparameters") or {}
        if "several players" in trainers.trainer_for(behavior).lacks:
            players = [1]
        if behavior.get("trainer_type") == "sac":
            steps.append((hyperparameters.get("buffer_init_steps") or 0) + SAC_STEPS)
        else:
            steps.append(max(2000, 5 * (hyperparameters.get("buffer_size") or DEFAULT_BUFFER)))

    def quoted(path: Path) -> str:
        return json.dumps(os.path.relpath(path.resolve(), study.resolve().parent), ensure_ascii=False)

    elsewhere = named_files.needs_stating(settings, trainer.resolve(), study, Path.cwd())
    text = STUDY.format(
        title=json.dumps(f"How many players train {executable.stem} fastest?", ensure_ascii=False),
        build=quoted(executable),
        trainer=quoted(trainer),
        working_folder=WORKING_FOLDER.format(quoted(Path.cwd())) if elsewhere else "",
        steps=max(steps),
        host=host.describe().label,
        players=players,
    )
    _check(study, text, executable, trainer.resolve())
    return text


def _check(study: Path, text: str, executable: Path, trainer: Path) -> None:
    """Plans the study as `run` will. Its folder is not there yet, so no path can lead through it."""
    document = yamlfile.parse(study, os.fsencode(text))
    whole = {"environment": {"build": str(executable)}, "trainer": str(trainer)}
    document = dataclasses.replace(document, data=document.data | whole)
    request = Request(studies=[study], runtime="docker", results=study.parents[2] / "results")
    for notice in load(document, request).notices:
        print(f"Note: {notice}")
