"""The headless build. Unity's exit status proves nothing, so the log and the files are checked instead."""

import shutil
from pathlib import Path

from mlagents_bench.assets import WITH_LICENCE
from mlagents_bench.errors import bad_input
from mlagents_bench.players import existing
from mlagents_bench.players.player import UnitySource
from mlagents_bench.players.unity import failures, process, project
from mlagents_bench.runtimes import docker, gameci
from mlagents_bench.runtimes.base import INSIDE, log_end

OUTPUT = "Builds/mlagents-bench"
SUCCEEDED = "mlagents-bench: build succeeded"  # Build.cs logs this


def build(source: UnitySource, folder: Path, owner: Path) -> None:
    with project.ready_to_open(source) as copy:
        log = copy.with_name("build.log")
        shutil.rmtree(copy / OUTPUT, ignore_errors=True)
        where = source.editor or gameci.image(source.version)
        print(f"Building {source.project.name} with {where}. The log is {log}.", flush=True)
        status = process.run(_command(source, copy, owner), log)
        try:
            said = log.read_text(encoding="utf-8")
            if status or SUCCEEDED not in said:
                raise failures.of_build(status, said)
            _check_files(copy / OUTPUT / project.EXECUTABLE)
        except existing.Unusable as problem:
            cause, fix = problem.args
            raise bad_input(source.project, "", cause, f"{fix} The whole log is {log}.", log_end(log)) from problem
        (copy / OUTPUT).rename(folder)


def _command(source: UnitySource, copy: Path, owner: Path) -> list[str]:
    if source.editor:
        editor, inside = str(source.editor), str(copy)
        wrapper = ["bash", str(WITH_LICENCE), editor]
    else:
        docker.fetch(image := gameci.image(source.version))
        editor, inside = gameci.EDITOR, f"{INSIDE}/project"
        wrapper = [*docker.container(owner, copy), *docker.licensed(copy), image, *docker.WITH_LICENCE]
    return [
        *wrapper,
        *(editor, "-batchmode", "-nographics", "-quit"),
        *("-projectPath", inside),
        *("-buildTarget", "Linux64"),
        *("-executeMethod", "MlagentsBench.Build.Run"),
        *("-logFile", "-"),
        *("-benchOutput", f"{inside}/{OUTPUT}/{project.EXECUTABLE}"),
        *source.arguments,
    ]


def _check_files(executable: Path) -> None:
    if not executable.exists() or not existing.is_unity(executable.parent):
        fix = "check that the Editor has Linux Build Support (Mono)."
        raise existing.Unusable("the Editor reported success and built nothing", fix)
    existing.check(executable)
    data = existing.data_folder(executable)
    if not (library := next(data.rglob(existing.GRPC_LIBRARY), None)):
        fix = "add the package com.unity.ml-agents to the project."
        raise existing.Unusable(f"the build lacks {existing.GRPC_LIBRARY}, so it cannot reach the trainer", fix)
    # Recent Editors put the library in Plugins/AnyCPU, where gRPC does not look. It always looks beside its assembly.
    if not (beside_assembly := data / "Managed" / library.name).exists():
        shutil.copy2(library, beside_assembly)
