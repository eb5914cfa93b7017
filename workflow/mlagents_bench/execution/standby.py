"""Starts the jobs of the next runs side by side, while no clock runs. Each then sleeps until it is its turn.

Starting a container and importing take seconds, and only one core. Such a job has an empty folder, which is later
renamed to be its run's.
"""

import shutil
import uuid
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.contract import on_gpu
from mlagents_bench.execution.launcher import Started
from mlagents_bench.planning.plan import Run
from mlagents_bench.runtimes.base import Job
from mlagents_bench.system import host

MOST = 4
GB_FOR_EACH = 4  # of the host's memory. One that sleeps takes about 0.3.
IMPORT_SECONDS = 600


def width() -> int:
    """How many jobs start together. Windows cannot rename a job's folder, and only Linux tells shared memory apart."""
    if host.SYSTEM != host.LINUX:
        return 1
    threads = sum(len(core.threads) for core in host.cores())
    return max(1, min(MOST, threads, round(host.memory_gb() / GB_FOR_EACH)))


def kind(run: Run) -> Hashable:
    """Equal for runs that can take each other's jobs. None if its CPUs or its project are known only at its turn."""
    setup, factors = run.setup, run.spec.factors
    if factors["mode"] == "editor" or factors.get("cpus") or factors.get("smt") is False:
        return None
    return (
        run.spec.runtime,
        setup.stack,
        setup.own_stack and setup.own_stack.python,
        on_gpu(run.spec.trainer),
        setup.trainer,
        setup.player.folder,
        setup.player.executable,
        *setup.files.items(),
    )


class Standby:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._waiting = scratch, list[Started]()
        self._kind: Hashable = None

    def job_of(self, run: Run, job: Job, later: int) -> Started:
        """Makes the run's folder. If no job waits, it starts one, and one for each of as many `later` runs like it."""
        if kind(run) != self._kind or any(started.has_ended for started in self._waiting):
            self.close()
        self._kind = kind(run)
        taken = self._moved(job.folder)
        try:
            store.write(job.folder / store.SPEC, run.spec)
            if not taken:
                taken = Started(job)
                for _ in range(later if self._kind else 0):
                    (folder := self._scratch / f"standby-{uuid.uuid4().hex}").mkdir(parents=True)
                    self._waiting.append(Started(replace(job, folder=folder)))
                if not all(started.wait_until_ready(IMPORT_SECONDS) for started in self._waiting):
                    self.close()
        except BaseException:
            if taken:
                taken.end()
            raise
        return taken

    def _moved(self, folder: Path) -> Started | None:
        if self._waiting:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # the study's folder may be a link to another disk
                self._waiting[0].job.folder.rename(folder)
                return self._waiting.pop(0)
        self.close()
        return None

    def close(self) -> None:
        waiting, self._waiting = self._waiting, []
        for started in waiting:
            started.let_go()
        for started in waiting:
            started.end()
            shutil.rmtree(started.job.folder, ignore_errors=True)
