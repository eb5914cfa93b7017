"""Starts one job and stays with it. Whatever ends this process also ends the job."""

import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from mlagents_bench.runtimes import licence
from mlagents_bench.runtimes.base import Job, Runtime

LOG = "job.log"
CHECK_SECONDS = 15  # of silence, after which we ask whether the runtime is still there
STOP_SECONDS = 15


def run_job(
    runtime: Runtime,
    job: Job,
    silence_limit: float,
    on_progress: Callable[[dict[str, Any]], None] = lambda _: None,
    locks: Iterable[int] = (),
) -> int:
    """Returns the job's exit status. It inherits `locks`, so its cores stay taken for as long as it lives."""
    command = runtime.command(job)
    with (job.folder / LOG).open("w") as log:
        process = subprocess.Popen(
            command.arguments,
            env=command.environment,
            cwd=job.folder,
            stdin=subprocess.PIPE,  # the job's lifeline: it stops when this closes
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=list(locks),
            start_new_session=True,
        )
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
    return process.returncode


def _follow(output: int, runtime: Runtime, limit: float, on_progress: Callable[[dict[str, Any]], None]) -> None:
    unread, heard = b"", time.monotonic()
    while time.monotonic() - heard < limit:
        if not select.select([output], [], [], CHECK_SECONDS)[0]:
            runtime.check()
            continue
        if not (received := os.read(output, 65536)):
            return
        heard = time.monotonic()
        *lines, unread = (unread + received).split(b"\n")
        for line in lines:
            if line.startswith(b"{"):
                on_progress(json.loads(line))
