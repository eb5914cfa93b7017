"""A batch is the runs of one command. It locks the results folder, and has a scratch folder for its jobs' files."""

import shutil
import sys
import time
import uuid
from pathlib import Path
from typing import Self

from mlagents_bench import files, runtimes, store
from mlagents_bench.errors import BadInput, Stop
from mlagents_bench.execution import disk
from mlagents_bench.runtimes import slurm
from mlagents_bench.store.layout import BATCHES
from mlagents_bench.system import locks

# Gives each job the batch's name. As a parameter of the rules, the name would make every output stale.
VARIABLE = "MLAGENTS_BENCH_BATCH"
QUEUE_POLL_SECONDS = 10


class Batch:
    """Inside `with`, no other command can train in the results folder. The command's own jobs do not enter it."""

    def __init__(self, results: Path, name: str) -> None:
        self.results = results.resolve()
        self.name = name
        self.folder = self.results / BATCHES / name
        self._lock = locks.locked(self.results / BATCHES, wait=False)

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
        """Waits for the Slurm jobs of a command that was killed. Call it before planning, so that their runs count."""
        jobs = slurm.unfinished_jobs(self.results)
        if not jobs:
            return
        with self:  # This refuses if their command is still at work.
            print("Waiting for the Slurm jobs that an earlier command has left, so that no run trains twice.")
            print(f"To give them up: scancel {' '.join(jobs)}", flush=True)
            while slurm.unfinished_jobs(self.results):
                time.sleep(QUEUE_POLL_SECONDS)

    def reset(self, runtime: str) -> None:
        """Ends any job that a killed command has left in the results folder, and empties the scratch folder."""
        runtimes.named(runtime).remove_leftovers(self.results)
        shutil.rmtree(self.results / BATCHES, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)

    def record_error(self, stop: Stop) -> None:
        """Stores a job's error for the command line, which is another process."""
        files.write_json(self.folder / f"{uuid.uuid4().hex}.error", {"status": stop.status, "message": str(stop)})

    def error(self) -> Stop | None:
        """Returns the errors that the jobs have stored, as one."""
        errors = [files.read_json(path) for path in self.folder.glob("*.error")]
        if not errors:
            return None
        message = "\n".join(sorted({error["message"] for error in errors}))
        return BadInput(message) if any(error["status"] == BadInput.status for error in errors) else Stop(message)
