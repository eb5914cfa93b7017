"""Trains one run. A run that fails is recorded as failed and raises nothing, so that the rest of the study goes on."""

import os
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mlagents_bench import assets, files, runtimes, store
from mlagents_bench.contract import Record, as_json, on_gpu
from mlagents_bench.errors import Stop
from mlagents_bench.execution import disk, launcher, resume
from mlagents_bench.execution.launcher import Cancellation
from mlagents_bench.execution.progress import Progress
from mlagents_bench.planning.plan import Run
from mlagents_bench.players import existing
from mlagents_bench.players.player import Player
from mlagents_bench.players.unity import failures, project
from mlagents_bench.runtimes import licence, own_stack
from mlagents_bench.runtimes.base import EditorProject, HarnessJob, log_end
from mlagents_bench.store import named_files
from mlagents_bench.study import trainers
from mlagents_bench.system import host, locks


def train(run: Run, results: Path, on_slurm: bool, progress: Progress, cancellation: Cancellation) -> None:
    """Waits for the run's cores, trains it on them, and leaves spec.json and run.json in its folder."""
    spec = run.spec
    folder = store.attempt_folder(results, spec)
    if (folder / store.SPEC).exists():
        raise Stop(f"This command has already tried the run in {folder}.\nFix: run the command again.")
    named_files.keep(results / spec.study, run.setup.files)
    with ExitStack() as held:
        if on_gpu(spec.trainer) and not on_slurm:  # Two runs with cores of their own would still share the GPU.
            held.enter_context(locks.locked(assets.cache() / "gpu"))
        cores = held.enter_context(locks.lease_cores(spec.factors.get("cpus")))
        cancellation.job_has_started.set()
        cancellation.check()
        _check_ready(run, results, len(cores))
        editor = None
        if spec.factors["mode"] == "editor":
            editor = _open_project(run.setup.player, held)
            held.callback(_redact_editor_logs, folder)
        cpus, threads = cpus_and_threads(run, list(cores.values()))

        def try_job() -> bool:
            record = _initial_record(run, len(cores), on_slurm)
            job = launcher.job_for(
                run.setup,
                "train",
                folder,
                results,
                files=run.setup.files,
                cpus=cpus,
                threads=threads,
                editor=editor,
                record=record,
            )
            resumed = resume.prepare_folder(folder, run.continues, record)
            store.write(folder / store.SPEC, replace(spec, resumed=resumed))
            with progress.of_part(resumed):
                silence_limit = sum(as_json(spec.limits).values())
                status = launcher.launch(job, silence_limit, progress.update, cores, cancellation)
            if not (folder / store.RECORD).exists():
                _record_crash(job, status, results)
            return store.Attempt(folder, spec).record.outcome != "failed"

        launcher.with_player(run.setup, folder, try_job, cancellation)

    attempt = store.Attempt(folder, spec)
    progress.finish(attempt.record, str(folder))
    if not attempt.finished:
        disk.check(results)


def _check_ready(run: Run, results: Path, cores: int) -> None:
    """Stops the command if the run could not be measured as planned. The plan may be hours old by now."""
    needed = run.spec.factors.get("cpus", 0)
    if cores < needed:
        raise Stop(f"The job needs {needed} cores, but was given only {cores}.")
    disk.check(results)
    runtimes.named(run.spec.runtime).check()
    existing.check_unchanged(run.setup.player)
    if run.setup.own_stack:
        own_stack.check_unchanged(run.setup.own_stack)


def cpus_and_threads(run: Run, cores: list[host.Core]) -> tuple[list[int], int]:
    """Returns the hardware threads that a run gets of those cores, and how many threads its trainer computes with."""
    factors = run.spec.factors
    cpus = host.hardware_threads(cores, factors.get("smt"))
    default = trainers.named(run.setup.trainer).default_threads(len(cpus), len(cores))
    return cpus, factors.get("torch_threads") or default


def _initial_record(run: Run, cores: int, on_slurm: bool) -> Record:
    """Returns the part of run.json that only the driver knows. The harness completes it."""
    record = Record(outcome="failed", reason="", host=host.describe(on_slurm), cores=cores, launched=time.time())
    if run.setup.own_stack:
        record.packages = run.setup.own_stack.listed
    if on_slurm:
        record.node = host.name()
        record.slurm_job = os.environ.get("SLURM_JOB_ID")
    return record


def _record_crash(job: HarnessJob, status: int, results: Path) -> None:
    """Writes run.json for a job that died without writing it, unless the disk or the runtime is at fault."""
    disk.check(results)
    runtimes.named(job.runtime).check()
    record, log = job.record, job.folder / launcher.LOG
    record.reason = f"the job ended with status {status} before it wrote run.json"
    if job.editor and not (job.folder / "player.log").exists():
        problem = failures.of_activation(status, log.read_text("utf-8", "replace"))
        if problem:
            record.reason = problem.args[0]
    record.log_end = log_end(log)
    store.write(job.folder / store.RECORD, record)


def _open_project(player: Player, held: ExitStack) -> EditorProject:
    assert player.unity
    copy = held.enter_context(project.ready_to_open(player.unity))
    return EditorProject(player.unity.version, copy, player.unity.arguments, player.unity.editor)


def _redact_editor_logs(folder: Path) -> None:
    """Removes the Unity account and serial from the logs, and tells the user if the licence seat was not returned."""
    for path in (*folder.glob("*.log"), *folder.glob(store.RECORD)):
        text = path.read_text("utf-8", "replace")
        if path.name == launcher.LOG:
            licence.pass_on_notices(text)
        redacted = licence.redact(text)
        if redacted != text:
            files.write_text(path, redacted)
