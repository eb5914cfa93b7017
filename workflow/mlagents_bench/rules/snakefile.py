"""What the Snakefile sees of a plan.

Snakemake deletes a job's outputs before a rerun and after a failure, and reruns by rules of its own. So a run's output
is only a receipt beside its folder, and the planner decides what is due: those outputs are forced, and any other job
that Snakemake starts changes nothing. Parsing only reads. A module's `onstart` is never called, so the plan is handed
over when the first of our jobs enters the DAG of a real run.
"""

import atexit
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.execution.work import Step, Task, Work, step_name, work_for
from mlagents_bench.planning import describe, stacks
from mlagents_bench.planning.plan import plan
from mlagents_bench.planning.request import CONFIG, Request, new_batch
from mlagents_bench.runtimes import slurm
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import processes

BATCH = new_batch()  # one for all the modules of a workflow


@contextmanager
def _plainly() -> Iterator[None]:
    """Snakemake would wrap our message in a traceback and change the exit status."""
    try:
        yield
    except Stop as stop:
        sys.stdout.flush()
        print(f"Error: {stop}", file=sys.stderr, flush=True)
        os._exit(stop.status)


def _declarable(results: Path) -> Path:
    """Snakemake reads braces in a path, and would keep its copies of ../../x outside its own folder."""
    folder = results.resolve() if results.parts.count("..") > 1 else results
    return Path(".batches") if re.search("[{}]", str(folder)) else folder


class Bench:
    def __init__(self, config: dict[str, Any], workflow: Any) -> None:
        self._workflow, self._patterns, self._tasks = workflow, dict[str, str](), dict[str, Task]()
        self._notices, self._entered, self._interrupted = list[str](), False, False
        with _plainly():
            self._results = self._handed_over(config) or self._planned(config)
        self.root, self.batch = _declarable(self._results), self._batch.name
        self._slurm = self._work.request.slurm
        # Here, a job takes all cores, so that one runs at a time. Under Slurm, its resources say what it takes.
        self.threads = 1 if self._slurm else workflow.resource_settings.cores or 1
        studies = {step.wildcards["study"] for step in self._work.steps.values() if "study" in step.wildcards}
        self.studies = "|".join(map(re.escape, sorted(studies))) or "(?!)"

    def _handed_over(self, config: dict[str, Any]) -> Path | None:
        """By the engine, which starts Snakemake one folder below the results."""
        if "studies" in config or VARIABLE not in os.environ:
            return None
        self._batch = Batch(Path(".."), os.environ[VARIABLE])
        self._work = self._batch.work()
        planned, keys = self._work.request, config.keys() & Request.model_fields.keys()
        given, _ = Request.read(planned.model_dump() | config, Document(CONFIG, {}))  # a profile's true is text
        for key in keys:
            if getattr(given, key) != getattr(planned, key):
                raise bad_input(key, "", "reaches Snakemake after the plan is made", f"use --{key}, before the --.")
        return Path("..")

    def _planned(self, config: dict[str, Any]) -> Path:
        """A Slurm job parses the Snakefile again. It plans nothing."""
        main = self._workflow.is_main_process
        os.environ[VARIABLE] = BATCH if main else os.environ[VARIABLE]
        request, self._notices = Request.read(config | {"batch": os.environ[VARIABLE]}, Document(CONFIG, {}))
        self._batch = Batch(request.results, request.batch)
        if main:
            request.runtime, notice = stacks.choose_runtime(request.runtime, request.studies, False, request.slurm)
            if request.slurm and not self._workflow.output_settings.dryrun:
                self._batch.wait_for_earlier_slurm_jobs()
            plans = plan(request)
            self._notices += describe.notices(plans, notice)
            if any(study.manifest.max_seeds for study in plans):
                self._notices.append(
                    "Note: under `seeds: auto`, only `mlagents-bench run` adds seeds to the first six."
                )
            self._work, self._tasks = work_for(request, [run for study in plans for run in study.to_train], plans)
        else:
            self._work = self._batch.work() if self._batch.folder.exists() else Work(request=request)
        return request.results

    def declare(self, rules: Any) -> None:
        names = ("image", "player", "probe", "train", "evaluate", "tables", "report", "all")
        self._patterns = {name: str(getattr(rules, name).output[0]) for name in names}

    def _path(self, step: Step) -> str:
        return self._patterns[step.rule].format(**step.wildcards)

    def _step(self, rule: str, wildcards: Any) -> Step:
        with _plainly():
            if not (step := self._work.steps.get(step_name(rule, dict(wildcards)))):
                raise bad_input(" ".join(wildcards), "", "is no run of the study", "see its runs with -n.")
        return step

    def _enter(self) -> None:
        workflow = self._workflow
        if self._entered or not workflow.is_main_process:
            return
        self._entered = True
        workflow.dag.forcefiles.update(self._path(step) for step in self._work.steps.values() if step.due)
        if hasattr(settings := workflow.executor_settings, "jobname_prefix"):  # Slurm's executor
            settings.jobname_prefix = slurm.job_name_prefix(self._results, settings.jobname_prefix)
        if workflow.executor_plugin and not (workflow.dryrun or self._work.by_engine):
            workflow.dag.forcefiles.add(self._patterns["all"])
            with _plainly():
                atexit.register(self._batch.__enter__().__exit__)
                self._batch.hand_over(self._work, self._tasks)
            print("\n".join(self._notices), flush=True)

    def outputs(self, rule: str, only_due: bool = False) -> Callable[[Any], list[str]]:
        """An input function: that rule's outputs for the same study or run, as far as they are due or exist."""

        def paths(wildcards: Any) -> list[str]:
            self._enter()
            study, one = wildcards.get("study"), wildcards.get("seed")
            steps = [self._step(rule, wildcards)] if one else [s for s in self._work.steps.values() if s.rule == rule]
            steps = [step for step in steps if not study or study in (step.wildcards.get("study"), *step.studies)]
            return sorted(self._path(s) for s in steps if s.due or (not only_due and Path(self._path(s)).exists()))

        return paths

    def probe(self, rule: str) -> Callable[[Any], Any]:
        """An input function. Snakemake reruns a job whose inputs change, so a finished one keeps its own batch's."""

        def path(wildcards: Any) -> Any:
            self._enter()
            step, probe = self._step(rule, wildcards), self._patterns["probe"].format(study=wildcards.study)
            if step.due:
                return probe
            receipt = Path(self._path(step))
            noted = receipt.read_text().strip() if rule == "evaluate" and receipt.exists() else ""
            earlier = probe.replace(self.batch, noted or step.attempt.partition("-")[2])
            return ancient(earlier) if Path(earlier).exists() else []

        return path

    def job(self, rule: str) -> Callable[[Any], str]:
        """`exec` makes the job Snakemake's own child, so that it can notice when Snakemake dies."""

        def line(wildcards: Any) -> str:
            name = step_name(rule, dict(wildcards))
            command = [sys.executable, "-P", "-m", "mlagents_bench.rules.jobs", str(self._results), rule, name]
            return shlex.join(["exec", *command])

        return line

    def priority(self, rule: str) -> Callable[[Any], int]:
        """It holds the planner's shuffled order, and puts the evaluations after the runs."""
        return lambda wildcards: -self._step(rule, wildcards).number - (rule == "evaluate") * len(self._work.steps)

    @property
    def run_resources(self) -> dict[str, Callable[[Any], Any]]:
        def resource(name: str) -> Callable[[Any], Any]:
            return lambda wildcards: (least | self._step("train", wildcards).resources)[name]

        some_gpu = any("gpu" in step.resources for step in self._work.steps.values())
        least = slurm.FOR_NOTHING | slurm.WITHOUT_SRUN | ({"gpu": 0} if some_gpu else {})
        return {name: resource(name) for name in least if self._slurm}

    def on_start(self) -> None:
        """Snakemake's own handler would wait for the running jobs. Slurm's are cancelled only on an interrupt."""
        if self._entered:
            processes.on_stop(self._interrupt if self._slurm else None)

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        raise KeyboardInterrupt

    def on_error(self) -> None:
        """After a job was killed or stopped the command, reports on the runs that did finish."""
        from mlagents_bench.rules.jobs import Job

        batch, work = self._batch, self._work
        if self._interrupted:
            slurm.cancel_jobs(batch.results)
        trained, probed = batch.done("train"), {work.steps[name].wildcards["study"] for name in batch.done("probe")}
        submitted = self._slurm and bool(probed)
        if not (submitted or trained) or batch.done("report") or not work.names:
            return
        for name, step in work.due("train").items() if submitted and not self._interrupted else ():
            if name not in trained and step.wildcards["study"] in probed and (run := batch.task(name).run):
                slurm.record_lost(run.spec, batch.results)
        tables = [step_name("tables", {"study": study}) for study in sorted(probed)]
        for name in (*tables, step_name("report", {}), *[step_name("verdict", {})] * (submitted and not batch.error())):
            Job(batch, name).run([])
