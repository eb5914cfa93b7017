"""The headless build. Unity's exit status proves nothing, so the log and the files are checked instead."""

import shutil
from pathlib import Path

from mlagents_bench.errors import bad_input
from mlagents_bench.players import existing, kinds
from mlagents_bench.players.player import UnitySource
from mlagents_bench.players.unity import failures, process, project
from mlagents_bench.runtimes import docker, gameci, licence
from mlagents_bench.runtimes.base import INSIDE, log_end
from mlagents_bench.system import host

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
            _check_files(copy / OUTPUT / project.executable())
        except existing.Unusable as problem:
            cause, fix = problem.args
            raise bad_input(source.project, "", cause, f"{fix} The whole log is {log}.", log_end(log)) from problem
        (copy / OUTPUT).rename(folder)


def _command(source: UnitySource, copy: Path, owner: Path) -> list[str]:
    if source.editor:
        editor, inside = str(source.editor), str(copy)
        wrapper = licence.wrapper(editor)
    else:
        docker.fetch(image := gameci.image(source.version))
        editor, inside = gameci.EDITOR, f"{INSIDE}/project"
        wrapper = [*docker.container(owner, copy), *docker.licensed(copy), image, *docker.WITH_LICENCE]
    return [
        *wrapper,
        *(editor, "-batchmode", "-nographics", "-quit"),
        *("-projectPath", inside),
        *("-buildTarget", kinds.here().target),
        *(
            "-executeMethod",
            "MlagentsBench.Build.Run" if host.SYSTEM == host.LINUX else "MlagentsBench.BuildForHost.Run",
        ),
        *("-logFile", "-"),
        *("-benchOutput", f"{inside}/{OUTPUT}/{project.executable()}"),
        *source.arguments,
    ]


def _check_files(program: Path) -> None:
    here = kinds.here()
    if not program.exists() or not existing.is_unity(program):
        fix = f"check that the Editor has {here.system} Build Support (Mono)."
        raise existing.Unusable("the Editor reported success and built nothing", fix)
    existing.check(program)
    if not (library := next(program.parent.rglob(here.grpc), None)):
        fix = "add the package com.unity.ml-agents to the project."
        raise existing.Unusable(f"the build lacks {here.grpc}, so it cannot reach the trainer", fix)
    # Recent Editors put the library in Plugins/AnyCPU, where gRPC does not look. It always looks beside its assembly.
    beside_assembly = here.data_folder(program) / "Managed" / library.name
    if not (beside_assembly.exists() or kinds.is_bundle(program)):  # a bundle is signed, and must stay as it is
        shutil.copy2(library, beside_assembly)
