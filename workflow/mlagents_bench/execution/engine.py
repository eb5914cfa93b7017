"""Runs in, records out."""

import os
import subprocess
import sys
from collections.abc import Sequence

from mlagents_bench import assets, store
from mlagents_bench.contract import Record
from mlagents_bench.errors import Stop, quoted_log
from mlagents_bench.execution import disk, evaluate, passed_on, train
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.execution.launcher import Cancellation
from mlagents_bench.execution.progress import Progress
from mlagents_bench.execution.work import work_for
from mlagents_bench.planning.plan import Run, StudyPlan, Unevaluated
from mlagents_bench.planning.request import Request
from mlagents_bench.runtimes.base import LOG_LINES
from mlagents_bench.system import processes


def execute(
    batch: Batch,
    request: Request,
    runs: Sequence[Run],
    plans: Sequence[StudyPlan] = (),
    arguments: Sequence[str] = (),
    plays: Sequence[Unevaluated] = (),
    title: str = "",
) -> list[Record]:
    """Trains the runs in their order, lets models play, and then evaluates and reports on the plans' studies.

    Inside one `with batch`, call it for as many rounds as it takes. A run that fails is a record like any other.
    """
    evaluations = [*plays, *(due for plan in plans for due in plan.to_evaluate)]
    needed = {(one.setup.stack, one.setup.player.digest) for group in (runs, evaluations) for one in group}
    ready = needed <= batch.ready
    processes.stop_on_sigterm()
    if ready and not (plans or arguments or request.slurm):  # nothing to schedule, and Snakemake takes seconds to start
        for number, run in enumerate(runs, 1):
            progress = Progress(run, number, len(runs), None, title)
            train.train(run, batch.results, False, progress, Cancellation())
        for number, due in enumerate(plays, 1):
            evaluate.evaluate(due, batch.results, title or f"evaluation {number} of {len(plays)}")
    else:
        work, tasks = work_for(request, runs, plans, plays, ready)
        work.by_engine, work.whole, work.title = True, not (arguments or request.slurm), title
        batch.hand_over(work, tasks)
        if batch.in_place_of_snakemake:
            batch.in_place_of_snakemake(batch)
        else:
            _schedule(batch, request, list(arguments))
    batch.ready |= needed
    return [store.Attempt(store.attempt_folder(batch.results, run.spec), run.spec).record for run in runs]


def _schedule(batch: Batch, request: Request, arguments: list[str]) -> None:
    status, said = _snakemake(batch, request.slurm, arguments)
    if status:
        disk.check(batch.results)
        fix = "\nFix: check the arguments after --. With --verbose among them, Snakemake says more." * bool(arguments)
        raise batch.error() or Stop(f"The workflow failed.{fix}{quoted_log(''.join(said[-3 * LOG_LINES :]))}")


def _snakemake(batch: Batch, slurm: bool, arguments: list[str]) -> tuple[int, list[str]]:
    command = [
        *(sys.executable, "-P", "-m", "snakemake", "results"),
        *("--snakefile", str(assets.SNAKEFILE)),
        *("--directory", str(batch.results / store.WORK)),
        *(("--profile", str(assets.PROFILES / "slurm")) if slurm else ("--cores", "all")),
        *("--scheduler", "greedy", "--drop-metadata", "--nolock", "--rerun-incomplete"),
        *passed_on.quoted(arguments),
    ]
    process = processes.start(
        command, stderr=subprocess.PIPE, errors="replace", env=os.environ | {VARIABLE: batch.name}
    )
    said, lines = [], process.stderr or ()
    try:
        for line in passed_on.without_frames(lines) if arguments and "--verbose" not in arguments else lines:
            said.append(line)
            if arguments or slurm:
                sys.stderr.write(line)
    except KeyboardInterrupt:
        process.terminate()
        process.communicate()  # the jobs hold this pipe too, so it closes only once they have stopped their containers
        raise
    return process.wait(), said
