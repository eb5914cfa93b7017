"""Builds a Unity project in batch mode. Unity's exit status is unreliable, so the log and the files are checked too."""

import shutil
from pathlib import Path

from mlagents_bench.errors import Unusable, bad_input
from mlagents_bench.players import existing, platforms
from mlagents_bench.players.player import UnitySource
from mlagents_bench.players.unity import failures, process, project
from mlagents_bench.runtimes import docker, gameci, licence
from mlagents_bench.runtimes.base import INSIDE, log_end

OUTPUT = "Builds/mlagents-bench"
SUCCEEDED = "mlagents-bench: build succeeded"  # Build.cs logs this


def build(source: UnitySource, folder: Path, owner: Path) -> None:
    """Builds a player from a working copy of the project, and moves it to `folder`."""
    with project.ready_to_open(source) as copy:
        log = copy.with_name("build.log")
        shutil.rmtree(copy / OUTPUT, ignore_errors=True)
        where = source.editor or gameci.image(source.version)
        print(f"Building {source.project.name} with {where}. The log is {log}.", flush=True)
        status = process.run(_command(source, copy, owner), log)
        try:
            output = log.read_text(encoding="utf-8")
            if status or SUCCEEDED not in output:
                raise failures.of_build(status, output)
            _check_files(copy / OUTPUT / project.executable())
        except Unusable as problem:
            fix = f"{problem.fix} The whole log is {log}."
            raise bad_input(source.project, "", problem.cause, fix, log_end(log)) from problem
        (copy / OUTPUT).rename(folder)


def _command(source: UnitySource, copy: Path, owner: Path) -> list[str]:
    if source.editor:
        editor = str(source.editor)
        inside = str(copy)
        wrapper = licence.wrapper(editor)
    else:
        image = gameci.image(source.version)
        docker.fetch(image)
        editor = gameci.EDITOR
        inside = f"{INSIDE}/project"
        wrapper = [*docker.container(owner, copy), *docker.licensed(copy), image, *docker.WITH_LICENCE]
    return [
        *wrapper,
        *(editor, "-batchmode", "-nographics", "-quit"),
        *("-projectPath", inside),
        *("-buildTarget", platforms.current().target),
        *("-executeMethod", "MlagentsBench.Build.Run"),
        *("-logFile", "-"),
        *("-benchOutput", f"{inside}/{OUTPUT}/{project.executable()}"),
        *source.arguments,
    ]


def _check_files(program: Path) -> None:
    """Checks that a new build is complete, and puts the gRPC library where the player will find it."""
    platform = platforms.current()
    if not program.exists() or not existing.is_unity(program):
        fix = f"check that the Editor has {platform.system} Build Support (Mono)."
        raise Unusable("the Editor reported success and built nothing", fix)
    existing.check(program)
    library = next(program.parent.rglob(platform.grpc), None)
    if not library:
        fix = "add the package com.unity.ml-agents to the project."
        raise Unusable(f"the build lacks {platform.grpc}, so it cannot reach the trainer", fix)
    # Recent Editors put the library in Plugins/AnyCPU, where gRPC does not look. It always looks beside its assembly.
    beside_assembly = platform.data_folder(program) / "Managed" / library.name
    if not (beside_assembly.exists() or platforms.is_bundle(program)):  # a bundle is signed, and must stay as it is
        shutil.copy2(library, beside_assembly)
