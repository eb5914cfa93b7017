"""The headless build. Unity's exit status proves nothing, so the log and the files are checked instead."""

import re
import shutil
import subprocess
from pathlib import Path

from mlagents_bench import locks
from mlagents_bench.assets import WITH_LICENCE
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.lifetime import die_with_parent
from mlagents_bench.players import existing
from mlagents_bench.players.player import UnitySource
from mlagents_bench.runtimes import docker
from mlagents_bench.runtimes.base import INSIDE, log_end
from mlagents_bench.unity import gameci, licence, project

OUTPUT = "Builds/mlagents-bench"
SUCCEEDED = "mlagents-bench: build succeeded"  # Build.cs logs these
FAILED = re.compile(r"^mlagents-bench: failed: (.+)", re.MULTILINE)
COMPILE_ERROR = re.compile(r"^.*\berror CS\d+.*", re.MULTILINE)
NO_LICENCE = re.compile(r"No valid Unity Editor license|has not been activated with a valid License", re.IGNORECASE)


def build(source: UnitySource, folder: Path, owner: Path) -> None:
    copy = project.working_copy(source)
    log = copy.with_name("build.log")
    with locks.locked(copy):
        project.refresh(source)
        shutil.rmtree(copy / OUTPUT, ignore_errors=True)
        where = source.editor or gameci.image(source.version)
        print(f"Building {source.project.name} with {where}. The log is {log}.", flush=True)
        status = _run_editor(_command(source, copy, owner), log)
        try:
            _check_log(status, log.read_text())
            _check_files(copy / OUTPUT / project.EXECUTABLE)
        except existing.Unusable as problem:
            raise _refusal(source, problem, log) from problem
        (copy / OUTPUT).rename(folder)


def _refusal(source: UnitySource, problem: existing.Unusable, log: Path) -> BadInput:
    cause, fix = problem.args
    return bad_input(source.project, "", cause, f"{fix} The whole log is {log}.", log_end(log))


def _command(source: UnitySource, copy: Path, owner: Path) -> list[str]:
    if source.editor:
        editor, inside = str(source.editor), str(copy)
        wrapper = ["bash", str(WITH_LICENCE), editor]
    else:
        docker.fetch(gameci.image(source.version))
        editor, inside = gameci.EDITOR, f"{INSIDE}/project"
        wrapper = [
            *docker.container(owner, copy),
            *docker.licensed(copy),
            gameci.image(source.version),
            *docker.WITH_LICENCE,
        ]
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


def _run_editor(command: list[str], log: Path) -> int:
    with log.open("w", buffering=1) as file:
        editor = subprocess.Popen(
            command,
            env=licence.without_secrets() | licence.variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # Ctrl-C must not reach the Editor that is giving the seat back
            preexec_fn=die_with_parent,
        )
        try:
            file.writelines(map(licence.redact, editor.stdout or ()))
        except BaseException:
            editor.terminate()
            editor.communicate(timeout=licence.RETURN_SECONDS)
            raise
    return editor.wait()


def _check_log(status: int, log: str) -> None:
    if SUCCEEDED in log and not status:
        return
    if status == licence.REFUSED or NO_LICENCE.search(log):
        fix = f"activate the Editor in Unity Hub, or check the account and its free seats: {licence.HOW}"
        raise existing.Unusable("Unity refused the licence", fix)
    if error := COMPILE_ERROR.search(log):
        raise existing.Unusable(f"a script does not compile: {error[0].strip()}", "mend it in the project.")
    if failure := FAILED.search(log):
        raise existing.Unusable(f"the build failed: {failure[1].strip()}", "mend that in the project.")
    fix = "open the project in Unity, and check that it builds for Linux there."
    raise existing.Unusable(f"the Editor exited with status {status} and built nothing", fix)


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
