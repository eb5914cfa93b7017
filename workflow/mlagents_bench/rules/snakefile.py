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
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mlagents_bench import files, runtimes, store
from mlagents_bench.errors import Stop
from mlagents_bench.execution import disk
from mlagents_bench.planning import describe
from mlagents_bench.planning.plan import Request, StudyPlan, new_batch, plan
from mlagents_bench.rules import jobs
from mlagents_bench.runtimes import slurm
from mlagents_bench.store.location import results_folder
from mlagents_bench.study import checks
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import locks


@contextmanager
def _plainly() -> Iterator[None]:
    """Snakemake would wrap our message in a traceback and change the exit status."""
    try:
        yield
    except Stop as stop:
        sys.stdout.flush()
        os._exit(jobs.announce(stop))


class Batch:
    def __init__(self, config: Mapping[str, Any], submitting: bool) -> None:
        """A Slurm job parses the Snakefile again, and is not `submitting`. It has its task, and plans nothing."""
        self._plans: list[StudyPlan] = []
        with _plainly():
            request = checks.check(Request, dict(config), Document(Path("config/config.yaml"), {}))
            results, self._where = results_folder(request.results if "results" in config else None)
            self._request = request = request.model_copy(update={"results": results})
            self._from_cli = bool(request.batch)  # which has shown the notices, and will show the ranking
            if submitting:
                runtime, self._notice = runtimes.choose(request.runtime, may_pull=False, slurm=request.slurm)
                settled = {"runtime": runtime, "batch": request.batch or new_batch()}
                self._request = request.model_copy(update=settled | {"results": request.results.resolve()})
                self._plans = plan(self._request)
        self._runs = [run for study in self._plans for run in study.to_train]
        self._unevaluated = [due for study in self._plans for due in study.to_evaluate]
        busy = [study for study in self._plans if study.to_train or study.to_evaluate]
        self._setups = [setup for study in busy for setup in study.loaded.setups.values()]
        self._held, self._interrupted = ExitStack(), False
        self.id = self._request.batch or new_batch()
        self.folder = Path(store.BATCHES, self.id)
        self.runs = list(range(1, len(self._runs) + 1))
        self.evaluations = list(range(1, len(self._unevaluated) + 1))
        self.players = sorted({setup.player.digest for setup in self._setups})
        self.stale = [] if all(study.current for study in self._plans) else [self.id]
        self._numbers = {store.attempt_folder(self._request.results, r.spec): n for n, r in enumerate(self._runs, 1)}

    def threads(self, workflow: Any) -> int:
        """Here, a job takes all cores, so that one runs at a time. Under Slurm, its resources say what it takes."""
        return 1 if self._request.slurm else int(workflow.cores)

    @property
    def run_resources(self) -> dict[str, Callable[[Any], Any]]:
        def resource(name: str) -> Callable[[Any], Any]:
            return lambda wildcards: slurm.for_run(self._spec(wildcards))[name]

        return {name: resource(name) for name in slurm.RESOURCES if self._request.slurm}

    def _spec(self, wildcards: Any) -> dict[str, Any]:
        """Inside its job, the executor asks for a run's resources again, to bind it to its cores."""
        if self._runs:
            return self._runs[int(wildcards.number) - 1].spec
        return dict(files.read_json(Path(store.BATCHES, wildcards.batch, f"run-{wildcards.number}.json"))["spec"])

    def run_before(self, wildcards: Any) -> list[str]:
        """The receipt of the run that an evaluation waits for, if this batch trains it."""
        number = self._unevaluated and self._numbers.get(self._unevaluated[int(wildcards.number) - 1].attempt.folder)
        return [f"{self.folder}/run-{number}.done"] if number else []

    def start(self) -> None:
        results = self._request.results
        # Snakemake's own handler would wait for the running jobs. Slurm's are cancelled only on an interrupt.
        signal.signal(signal.SIGTERM, self._interrupt if self._request.slurm else signal.SIG_DFL)
        if self._request.slurm:
            signal.signal(signal.SIGINT, self._interrupt)
        with _plainly():
            (results / store.WORK).mkdir(parents=True, exist_ok=True)
            disk.check(results)
            try:
                self._held.enter_context(locks.locked(results / store.WORK, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                raise Stop(f"Another command is at work in {results}.\nFix: wait for it, or use --results.") from None
            runtimes.RUNTIMES[self._request.runtime].remove_leftovers(results)
        for left in [*results.glob(f"{store.WORK}/{store.BATCHES}/*"), *results.glob(f"{store.WORK}/probe-*")]:
            shutil.rmtree(left, ignore_errors=True)  # of a command that was killed
        if not self._from_cli:
            print("\n".join(filter(None, [self._where, *describe.notices(self._plans, self._notice)])), flush=True)
        self._write_tasks(results)

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        raise KeyboardInterrupt

    def _write_tasks(self, results: Path) -> None:
        manifests = [study.manifest for study in self._plans]
        work = jobs.Work(request=self._request, manifests=manifests, setups=self._setups)
        files.write_text(self.folder / jobs.WORK, work.model_dump_json())
        for number, run in enumerate(self._runs, 1):
            task = jobs.Task(
                spec=run.spec,
                setup=run.setup,
                results=results,
                slurm=self._request.slurm,
                number=number,
                of=len(self._runs),
            )
            files.write_text(self.folder / f"run-{number}.json", task.model_dump_json())
        for number, due in enumerate(self._unevaluated, 1):
            spec, folder = due.attempt.spec, due.attempt.folder
            title = f"evaluation {number} of {len(self._unevaluated)}  {spec['configuration']}, seed {spec['seed']}"
            job = jobs.EvaluationTask(attempt=folder, asked=due.asked, setup=due.setup, results=results, title=title)
            files.write_text(self.folder / f"evaluation-{number}.json", job.model_dump_json())

    def finish(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def salvage(self) -> None:
        """After a job was killed or stopped the command, reports on the runs that did finish."""
        submitted = self._request.slurm and (self.folder / "probe.done").exists()
        if (submitted or any(self.folder.glob("run-*.done"))) and not (self.folder / "report.done").exists():
            for number, run in enumerate(self._runs if submitted and not self._interrupted else (), 1):
                if not (self.folder / f"run-{number}.done").exists():
                    slurm.record_lost(run.spec, self._request.results)
            for stage in ("tables", "report", *["verdict"] * submitted):
                jobs.run(stage, self.folder / f"{stage}.done")
        self.finish()
