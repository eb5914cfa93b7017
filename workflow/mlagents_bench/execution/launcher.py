"""Starts one job and stays with it. Whatever ends this process also ends the job."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import runtimes
from mlagents_bench.contract import READY, on_gpu
from mlagents_bench.planning.setup import Setup
from mlagents_bench.runtimes import licence
from mlagents_bench.runtimes.base import Job, Task
from mlagents_bench.system import processes

LOG = "job.log"
CHECK_SECONDS = 15  # of silence, after which we ask whether the runtime is still there
STOP_SECONDS = 15
Listener = Callable[[dict[str, Any]], None]


def job_for(setup: Setup, task: Task, folder: Path, owner: Path, **more: Any) -> Job:
    player, runtime = setup.player, setup.identity.runtime
    more |= {
        "python": setup.own_stack and setup.own_stack.python,
        "gpu": task == "train" and on_gpu(setup.identity.trainer),
    }
    return Job(task, runtime, setup.stack, setup.trainer, folder, owner, player.folder, player.executable, **more)


class Started:
    """A job's process. Its standard input is the job's lifeline: it stops when that closes."""

    def __init__(self, job: Job) -> None:
        self.job, self._runtime, self._pocket = job, runtimes.named(job.runtime), processes.Pocket()
        self._unread, self._ready = b"", job.task != "train"
        command = self._runtime.command(job)
        with self._pocket.theirs, (job.folder / LOG).open("w") as log:
            inherited = self._pocket.inherited
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "pass_fds": inherited}
            self._process = processes.start(
                command.arguments, tied=False, env=command.environment, cwd=job.folder, bufsize=0, **pipes
            )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def wait_until_ready(self, silence_limit: float) -> bool:
        self._ready = self._ready or READY in self._lines(silence_limit)
        return self._ready

    def run(self, silence_limit: float, on_progress: Listener = lambda _: None, locks: Iterable[int] = ()) -> int:
        """Returns the job's exit status. It holds `locks`, so its cores stay taken for as long as it lives."""
        try:
            self._pocket.put(locks)
            if self.wait_until_ready(silence_limit):
                with suppress(OSError):  # it has ended
                    self._input.write(b"\n")
                for line in self._lines(silence_limit):
                    if line.startswith(b"{"):
                        on_progress(json.loads(line))
        finally:
            self.end()
        return self._process.wait()

    def let_go(self) -> None:
        self._input.close()

    def end(self) -> None:
        if self._output.closed:
            return
        self.let_go()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS + (licence.RETURN_SECONDS if self.job.editor else 0))
        self._process.kill()
        self._output.close()
        self._pocket.close()
        if self._process.wait() or self.job.editor:  # activation leaves helpers behind, which hold the locks too
            self._runtime.remove_leftovers(self.job.owner, self.job.folder)

    def _lines(self, silence_limit: float) -> Iterator[bytes]:
        heard = time.monotonic()
        while time.monotonic() - heard < silence_limit:
            if not processes.has_output(self._output.fileno(), CHECK_SECONDS):
                self._runtime.check()
                continue
            if not (received := os.read(self._output.fileno(), 65536)):
                return
            heard = time.monotonic()
            *lines, self._unread = (self._unread + received).split(b"\n")
            yield from lines


def run_job(job: Job, silence_limit: float, on_progress: Listener = lambda _: None) -> int:
    return Started(job).run(silence_limit, on_progress)
