"""One command's work, as the Snakefile sees it.

Snakemake deletes a job's outputs before a rerun and after a failure, and reruns by rules of its own. So the planner
decides what to train, and each rule declares only a receipt under this batch's id: Snakemake never touches a run, and
no user's text is in a declared path. Parsing only reads; `start` writes down what the jobs need.
"""

import fcntl
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mlagents_bench import files, jobs, locks, runtimes, store
from mlagents_bench.errors import Stop
from mlagents_bench.planning import checks, describe
from mlagents_bench.planning.plan import Request, new_batch, plan
from mlagents_bench.training import disk
from mlagents_bench.yamlfile import Document


@contextmanager
def _plainly() -> Iterator[None]:
    """Snakemake would wrap our message in a traceback and change the exit status."""
    try:
        yield
    except Stop as stop:
        sys.stdout.flush()
        os._exit(jobs.announce(stop))


class Batch:
    def __init__(self, config: Mapping[str, Any]) -> None:
        with _plainly():
            request = checks.check(Request, dict(config), Document(Path("config/config.yaml"), {}))
            self._from_cli = bool(request.batch)  # which has shown the notices, and will show the ranking
            runtime, self._notice = runtimes.choose(request.runtime, may_pull=False)
            settled = {"runtime": runtime, "batch": request.batch or new_batch(), "results": request.results.resolve()}
            self._request = request.model_copy(update=settled)
            self._plans = plan(self._request)
        self._runs = [run for study in self._plans for run in study.to_train]
        self._plays = [play for study in self._plans for play in study.to_evaluate]
        busy = [study for study in self._plans if study.to_train or study.to_evaluate]
        self._setups = [setup for study in busy for setup in study.loaded.setups.values()]
        self._held = ExitStack()
        self.folder = Path(".batches", self._request.batch)
        self.id = self._request.batch
        self.runs = list(range(1, len(self._runs) + 1))
        self.evaluations = list(range(1, len(self._plays) + 1))
        self._numbers = {
            store.attempt_folder(self._request.results, run.spec): n for n, run in enumerate(self._runs, 1)
        }
        self.players = sorted({setup.player.digest for setup in self._setups})
        self.stale = [] if all(study.current for study in self._plans) else [self.id]

    def run_before(self, wildcards: Any) -> list[str]:
        """The receipt of the run that an evaluation waits for, if this batch trains it."""
        number = self._numbers.get(self._plays[int(wildcards.number) - 1].attempt.folder)
        return [f"{self.folder}/run-{number}.done"] if number else []

    def start(self) -> None:
        results = self._request.results
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Snakemake's own handler would wait for the running job
        with _plainly():
            (results / store.WORK).mkdir(parents=True, exist_ok=True)
            disk.check(results)
            try:
                self._held.enter_context(locks.locked(results / store.WORK, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                raise Stop(f"Another command is at work in {results}.\nFix: wait for it, or use --results.") from None
            runtimes.RUNTIMES[self._request.runtime].remove_leftovers(results)
        for left in [*results.glob(f"{store.WORK}/.batches/*"), *results.glob(f"{store.WORK}/probe-*")]:
            shutil.rmtree(left, ignore_errors=True)  # of a command that was killed
        if not self._from_cli:
            print("\n".join(describe.notices(self._plans, self._notice)), flush=True)
        manifests = [study.manifest for study in self._plans]
        work = jobs.Work(request=self._request, manifests=manifests, setups=self._setups)
        files.write_text(self.folder / jobs.WORK, work.model_dump_json())
        for number, run in enumerate(self._runs, 1):
            task = jobs.Task(spec=run.spec, setup=run.setup, results=results, number=number, of=len(self._runs))
            files.write_text(self.folder / f"run-{number}.json", task.model_dump_json())
        for number, play in enumerate(self._plays, 1):
            spec = play.attempt.spec
            title = f"evaluation {number} of {len(self._plays)}  {spec['configuration']}, seed {spec['seed']}"
            job = jobs.Play(
                attempt=play.attempt.folder, asked=play.asked, setup=play.setup, results=results, title=title
            )
            files.write_text(self.folder / f"evaluation-{number}.json", job.model_dump_json())

    def finish(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def salvage(self) -> None:
        """After a job was killed or stopped the command, reports on the runs that did finish."""
        if any(self.folder.glob("run-*.done")) and not (self.folder / "report.done").exists():
            for stage in ("tables", "report"):
                jobs.run(stage, self.folder / f"{stage}.done")
        self.finish()
