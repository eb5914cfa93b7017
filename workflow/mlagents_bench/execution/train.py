"""Trains one run. A run that fails is recorded, and is no error here: the rest of the study goes on."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

from mlagents_bench import assets, files, runtimes, store
from mlagents_bench.contract import Record, as_json, on_gpu
from mlagents_bench.errors import Stop
from mlagents_bench.execution import disk, launcher
from mlagents_bench.execution.progress import Progress
from mlagents_bench.execution.standby import Standby
from mlagents_bench.planning.plan import Run
from mlagents_bench.players import existing
from mlagents_bench.players.player import Player
from mlagents_bench.players.unity import failures, project
from mlagents_bench.runtimes import licence, own_stack
from mlagents_bench.runtimes.base import Editor, log_end
from mlagents_bench.store import named_files
from mlagents_bench.system import host, locks


def train(run: Run, results: Path, slurm: bool, progress: Progress, standby: Standby, later: int) -> None:
    """`later` is how many runs like it are worth preparing for."""
    spec, player, runtime = run.spec, run.setup.player, runtimes.named(run.spec.runtime)
    factors, folder = spec.factors, store.attempt_folder(results, spec)
    if (folder / store.SPEC).exists():
        raise Stop(f"{folder} has been tried in this batch already.\nFix: run the command again.")
    named_files.keep(results / spec.study, run.setup.files)
    with ExitStack() as held:
        if on_gpu(spec.trainer) and not slurm:  # two runs with cores of their own would still share it
            held.enter_context(locks.locked(assets.cache() / "gpu"))
        cores = held.enter_context(locks.lease_cores(factors.get("cpus")))
        if len(cores) < factors.get("cpus", 0):
            raise Stop(f"The job needs {factors['cpus']} cores, and was given {len(cores)}.")
        disk.check(results)
        runtime.check()
        existing.check_unchanged(player)
        editor = _open_project(player, held) if factors["mode"] == "editor" else None
        cpus = [cpu for core in cores.values() for cpu in core.threads[: 1 if factors.get("smt") is False else None]]
        record = Record(outcome="failed", reason="", host=host.describe(slurm), cores=len(cores), launched=time.time())
        if run.setup.own_stack:
            own_stack.check_unchanged(run.setup.own_stack)
            record.packages = run.setup.own_stack.listed
        if slurm:
            record.node, record.slurm_job = host.name(), os.environ.get("SLURM_JOB_ID")
        given = {"files": run.setup.files, "cpus": cpus, "editor": editor, "record": record}
        job = launcher.job_for(run.setup, "train", folder, results, **given)
        if editor:
            held.callback(_close_editor_logs, folder)
        with progress:
            status = standby.job_of(run, job, later).run(sum(as_json(spec.limits).values()), progress.update, cores)

    attempt = store.Attempt(folder, spec)
    if not (folder / store.RECORD).exists():
        disk.check(results)
        runtime.check()
        record.reason, log = f"the job ended with status {status} before it wrote run.json", folder / launcher.LOG
        unopened = editor and not (folder / "player.log").exists()
        if unopened and (problem := failures.of_activation(status, log.read_text("utf-8", "replace"))):
            record.reason = problem.args[0]
        record.log_end = log_end(log)
        store.write(folder / store.RECORD, record)
    progress.finish(attempt.record, str(folder))
    if not attempt.finished:
        disk.check(results)


def _open_project(player: Player, held: ExitStack) -> Editor:
    assert player.unity
    copy = held.enter_context(project.ready_to_open(player.unity))
    return Editor(player.unity.version, copy, player.unity.arguments, player.unity.editor)


def _close_editor_logs(folder: Path) -> None:
    """The Editor's log names the account and the serial that it runs under, and the job's may tell of a lost seat."""
    for path in (*folder.glob("*.log"), *folder.glob(store.RECORD)):
        text = path.read_text("utf-8", "replace")
        if path.name == launcher.LOG:
            licence.pass_on_notices(text)
        if (clean := licence.redact(text)) != text:
            files.write_text(path, clean)
