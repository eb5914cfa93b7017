"""Starts one job and stays with it. Whatever ends this process also ends the job."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import runtimes
from mlagents_bench.planning.setup import Setup
from mlagents_bench.runtimes import licence
from mlagents_bench.runtimes.base import Job, Runtime, Task
from mlagents_bench.system import processes

LOG = "job.log"
CHECK_SECONDS = 15  # of silence, after which we ask whether the runtime is still there
STOP_SECONDS = 15


def job_for(setup: Setup, task: Task, folder: Path, owner: Path, **more: Any) -> Job:
    player, runtime = setup.player, setup.identity.runtime
    return Job(task, runtime, setup.stack, setup.trainer, folder, owner, player.folder, player.executable, **more)


def run_job(
    job: Job,
    silence_limit: float,
    on_progress: Callable[[dict[str, Any]], None] = lambda _: None,
    locks: Iterable[int] = (),
) -> int:
    """Returns the job's exit status. It inherits `locks`, so its cores stay taken for as long as it lives."""
    runtime = runtimes.named(job.runtime)
    command = runtime.command(job)
    with (job.folder / LOG).open("w") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "pass_fds": list(locks)}
        # Its standard input is the job's lifeline: it stops when that closes.
        process = processes.start(command.arguments, tied=False, env=command.environment, cwd=job.folder, **pipes)
    assert process.stdin and process.stdout
    try:
        _follow(process.stdout.fileno(), runtime, silence_limit, on_progress)
    finally:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS + (licence.RETURN_SECONDS if job.editor else 0))
        process.kill()
        if process.wait() or job.editor:  # activation leaves helpers behind, which have inherited `locks`
            runtime.remove_leftovers(job.owner, job.folder)
    return process.wait()


def _follow(output: int, runtime: Runtime, limit: float, on_progress: Callable[[dict[str, Any]], None]) -> None:
    unread, heard = b"", time.monotonic()
    while time.monotonic() - heard < limit:
        if not processes.has_output(output, CHECK_SECONDS):
            runtime.check()
            continue
        if not (received := os.read(output, 65536)):
            return
        heard = time.monotonic()
        *lines, unread = (unread + received).split(b"\n")
        for line in lines:
            if line.startswith(b"{"):
                on_progress(json.loads(line))
