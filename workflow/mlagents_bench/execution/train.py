"""Trains one run. A run that fails is recorded, and is no error here: the rest of the study goes on."""

import os
import platform
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.errors import Stop
from mlagents_bench.execution import disk, launcher
from mlagents_bench.execution.progress import Progress
from mlagents_bench.planning.load import Setup
from mlagents_bench.players import existing
from mlagents_bench.players.player import Player
from mlagents_bench.players.unity import failures, project
from mlagents_bench.runtimes import RUNTIMES, licence
from mlagents_bench.runtimes.base import Editor, Job, log_end
from mlagents_bench.system import host, locks


def train(spec: dict[str, Any], setup: Setup, results: Path, slurm: bool, progress: Progress) -> None:
    runtime, factors, player = RUNTIMES[spec["runtime"]], spec["factors"], setup.player
    folder = store.attempt_folder(results, spec)
    with ExitStack() as held:
        cores = held.enter_context(locks.lease_cores(factors.get("cpus")))
        if len(cores) < factors.get("cpus", 0):
            raise Stop(f"The job needs {factors['cpus']} cores, and was given {len(cores)}.")
        disk.check(results)
        runtime.check()
        existing.check_unchanged(player)
        editor = _open_project(player, held) if factors["mode"] == "editor" else None
        cpus = [cpu for core in cores.values() for cpu in core.threads[: 1 if factors.get("smt") is False else None]]
        provenance = {"host": host.describe(whole=slurm), "cores": len(cores), "launched": time.time()}
        provenance |= {"node": platform.node(), "slurm_job": os.environ.get("SLURM_JOB_ID")} if slurm else {}
        job = Job(
            "train",
            setup.stack,
            folder,
            results,
            player.folder,
            player.executable,
            setup.files,
            cpus,
            editor,
            provenance,
        )
        files.write_json(folder / store.SPEC, spec)
        silence_limit = sum(spec["limits"].values())
        if editor:
            held.callback(_close_editor_logs, folder)
        with progress:
            status = launcher.run_job(runtime, job, silence_limit, progress.update, locks=cores)

    attempt = store.Attempt(folder, spec)
    if not (folder / store.RECORD).exists():
        disk.check(results)
        runtime.check()
        reason = f"the job ended with status {status} before it wrote run.json"
        if editor and (problem := failures.of_activation(status, (folder / launcher.LOG).read_text(errors="replace"))):
            reason = problem.args[0]
        record = {"outcome": "failed", "reason": reason, "log_end": log_end(folder / launcher.LOG)}
        files.write_json(folder / store.RECORD, {"format": store.FORMAT, **provenance, **record})
    progress.finish(attempt.record, str(folder))
    if not attempt.finished:
        disk.check(results)


def _open_project(player: Player, held: ExitStack) -> Editor:
    assert player.unity
    copy = held.enter_context(project.ready_to_open(player.unity))
    return Editor(player.unity.version, copy, player.unity.arguments, player.unity.editor)


def _close_editor_logs(folder: Path) -> None:
    """The Editor's log names the account and the serial that it runs under, and the job's may tell of a lost seat."""
    for path in (*folder.glob("*.log"), *folder.glob(store.RECORD)):
        text = path.read_text(errors="replace")
        if path.name == launcher.LOG:
            licence.pass_on_notices(text)
        if (clean := licence.redact(text)) != text:
            files.write_text(path, clean)
