"""Finds a job's processes where no daemon keeps a list: each of them inherits two variables."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from mlagents_bench.runtimes.base import Job, mark

OWNER, JOB = "MLAGENTS_BENCH_OWNER", "MLAGENTS_BENCH_JOB"
PATIENCE_SECONDS = 10


def variables(job: Job) -> dict[str, str]:
    return {OWNER: mark(job.owner), JOB: mark(job.folder)}


def marked(owner: Path, folder: Path | None = None) -> list[int]:
    variable = f"{JOB}={mark(folder)}" if folder else f"{OWNER}={mark(owner)}"
    found = []
    for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            if variable.encode() in Path("/proc", process, "environ").read_bytes().split(b"\0"):
                found.append(int(process))
    return found


def end(owner: Path, folder: Path | None) -> None:
    for stop in (signal.SIGTERM, signal.SIGKILL):
        for process in marked(owner, folder):
            with suppress(ProcessLookupError):
                os.kill(process, stop)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while marked(owner, folder) and time.monotonic() < deadline:
            time.sleep(0.1)
