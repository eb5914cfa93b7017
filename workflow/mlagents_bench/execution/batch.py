"""One command's hold on a results folder, and the files through which it and its jobs talk."""

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from mlagents_bench import files, runtimes, store
from mlagents_bench.errors import BadInput, Stop
from mlagents_bench.execution import disk
from mlagents_bench.execution.work import Task, Work
from mlagents_bench.planning.setup import Setup
from mlagents_bench.players.build import build
from mlagents_bench.runtimes import slurm
from mlagents_bench.store.layout import BATCHES
from mlagents_bench.system import locks

VARIABLE = "MLAGENTS_BENCH_BATCH"  # gives each job the batch's id. As a parameter, it would make every output stale.
QUEUE_POLL_SECONDS = 10


class Batch:
    def __init__(
        self, results: Path, name: str, in_place_of_snakemake: Callable[["Batch"], None] | None = None
    ) -> None:
        self.results, self.name, self.in_place_of_snakemake = results.resolve(), name, in_place_of_snakemake
        self.folder = self.results / BATCHES / name
        self._lock = locks.locked(self.results / BATCHES, wait=False)
        self.ready: set[tuple[str, str]] = set()  # each stack and player that an earlier round has built and probed

    def __enter__(self) -> Self:
        (self.results / store.WORK).mkdir(parents=True, exist_ok=True)
        disk.check(self.results)
        try:
            self._lock.acquire()
        except TimeoutError:
            raise Stop(f"Another command is at work in {self.results}.\nFix: wait for it, or use --results.") from None
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            print("\nStopped. The same command carries on from here.", file=sys.stderr)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.release()

    def wait_for_earlier_slurm_jobs(self) -> None:
        """Slurm's jobs outlive a command that was killed. Call this before planning, which then counts their runs."""
        jobs = slurm.unfinished_jobs(self.results)
        if not jobs:
            return
        with self:  # which refuses if their command is still at work
            print("Waiting for the Slurm jobs that an earlier command has left, so that no run trains twice.")
            print(f"To give them up: scancel {' '.join(jobs)}", flush=True)
            while slurm.unfinished_jobs(self.results):
                time.sleep(QUEUE_POLL_SECONDS)

    def prepare(self, setup: Setup, runtime: str) -> None:
        """For a caller that probes the player itself."""
        unity = setup.player.unity if setup.identity.factors["mode"] == "editor" else None
        for version in dict.fromkeys([None, unity.version if unity else None]):
            runtimes.named(runtime).prepare(setup.stack, version)
        build(setup.player, self.results)
        self.ready.add((setup.stack, setup.player.digest))

    def hand_over(self, work: Work, tasks: dict[str, Task]) -> None:
        """First clears away what an earlier round has left, or a command that was killed."""
        runtimes.named(work.request.runtime).remove_leftovers(self.results)
        shutil.rmtree(self.results / BATCHES, ignore_errors=True)
        for name, content in {"work": work, **tasks}.items():
            files.write_text(self.folder / f"{name}.json", content.model_dump_json())

    def work(self) -> Work:
        return Work.model_validate_json((self.folder / "work.json").read_bytes())

    def task(self, step: str) -> Task:
        path = self.folder / f"{step}.json"
        return Task.model_validate_json(path.read_bytes()) if path.exists() else Task()

    def mark_of(self, step: str) -> Path:
        """It exists once the step is done."""
        return self.folder / f"{step}.seconds"

    def note_done(self, step: str, seconds: float) -> None:
        files.write_json(self.mark_of(step), seconds)

    def done(self, rule: str) -> dict[str, float]:
        """The seconds that each of its finished steps took."""
        return {path.stem: files.read_json(path) for path in self.folder.glob(f"{rule}-*.seconds")}

    def note_error(self, step: str, stop: Stop) -> None:
        files.write_json(self.folder / f"{step}.error", {"status": stop.status, "message": str(stop)})

    def error(self) -> Stop | None:
        noted = [files.read_json(path) for path in sorted(self.folder.glob("*.error"))]
        kind = BadInput if any(error["status"] == BadInput.status for error in noted) else Stop
        return kind("\n".join(dict.fromkeys(error["message"] for error in noted))) if noted else None
