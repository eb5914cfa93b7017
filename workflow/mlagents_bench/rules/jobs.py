"""Usage: python -m mlagents_bench.rules.jobs STAGE RECEIPT PARENT_PID

What each Snakemake rule runs. A stage reads its work from the receipt's folder, and imports only what it needs.
"""

import errno
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlagents_bench import files, store
from mlagents_bench.analysis import terminal
from mlagents_bench.errors import BadInput, Stop
from mlagents_bench.execution import disk
from mlagents_bench.planning.load import Setup
from mlagents_bench.planning.plan import Request
from mlagents_bench.runtimes import RUNTIMES
from mlagents_bench.store.manifest import PLANNED
from mlagents_bench.system import locks, processes

WORK = "work.json"
# The CLI hides Snakemake's own account of a failure, and passes on the lines that start with one of these.
PREFIXES = {Stop.status: "stopped | ", BadInput.status: "refused | "}


class Work(BaseModel):
    request: Request
    manifests: list[store.Manifest]
    setups: list[Setup]

    @classmethod
    def beside(cls, receipt: Path) -> "Work":
        return cls.model_validate_json(receipt.with_name(WORK).read_bytes())


class Task(BaseModel):
    spec: dict[str, Any]
    setup: Setup
    results: Path
    slurm: bool
    number: int
    of: int


class EvaluationTask(BaseModel):
    attempt: Path
    asked: dict[str, Any]
    setup: Setup
    results: Path
    title: str


def image(receipt: Path) -> None:
    work = Work.beside(receipt)
    runtime = RUNTIMES[work.request.runtime]
    with locks.no_timed_run():
        for stack in sorted({setup.stack for setup in work.setups}):
            runtime.prepare(stack)
        in_editor = [setup for setup in work.setups if setup.identity["factors"]["mode"] == "editor"]
        for stack, version in sorted({(s.stack, s.player.unity.version) for s in in_editor if s.player.unity}):
            runtime.prepare(stack, version)


def player(receipt: Path) -> None:
    from mlagents_bench.players.build import build

    work = Work.beside(receipt)
    with locks.no_timed_run():
        build(next(setup.player for setup in work.setups if setup.player.digest in receipt.name), work.request.results)


def probe(receipt: Path) -> None:
    from mlagents_bench.execution.probe import check

    work = Work.beside(receipt)
    with locks.no_timed_run():
        check(work.setups, work.request.runtime, work.request.results / store.WORK, work.request.results)
    _record_studies(work)  # only now: a study that is refused leaves the stored one as it was


def _record_studies(work: Work) -> None:
    for manifest in work.manifests:
        store.write_manifest(work.request.results, manifest)


def train(receipt: Path) -> None:
    from mlagents_bench.execution.progress import Progress
    from mlagents_bench.execution.train import train

    task = Task.model_validate_json(receipt.with_suffix(".json").read_bytes())
    earlier = [float(done.read_text()) for done in receipt.parent.glob("run-*.done")]
    train(task.spec, task.setup, task.results, task.slurm, Progress(task.spec, task.number, task.of, earlier))


def evaluate(receipt: Path) -> None:
    from mlagents_bench.execution.evaluate import evaluate

    task = EvaluationTask.model_validate_json(receipt.with_suffix(".json").read_bytes())
    evaluate(store.Attempt(task.attempt, {}), task.asked, task.setup, task.results, task.title)


def tables(receipt: Path) -> None:
    work = Work.beside(receipt)
    with locks.no_timed_run():
        from mlagents_bench.analysis.tables import refresh

        _record_studies(work)
        done = refresh(work.request.results)
    for line in done.lines:
        print(line, flush=True)
    for manifest in work.manifests:
        if manifest.name in done.lost and (work.request.results / manifest.name / PLANNED).exists():
            raise done.lost[manifest.name]


def report(receipt: Path) -> None:
    with locks.no_timed_run():
        from mlagents_bench.report import write_report

        for name in write_report(Work.beside(receipt).request.results):
            print(f"Warning: the study {name} is left out of the report, which says why.", flush=True)


def verdict(receipt: Path) -> None:
    work = Work.beside(receipt)
    terminal.conclude(work.request.results, [manifest.name for manifest in work.manifests])


STAGES: dict[str, Callable[[Path], None]] = {
    stage.__name__: stage for stage in (image, player, probe, train, evaluate, tables, report, verdict)
}


def announce(stop: Stop) -> int:
    print("\n".join(PREFIXES[stop.status] + line for line in str(stop).splitlines()), file=sys.stderr, flush=True)
    return stop.status


def run(stage: str, receipt: Path) -> int:
    began = time.monotonic()
    try:
        STAGES[stage](receipt)
        files.write_text(receipt, f"{time.monotonic() - began:.1f}")
    except Stop as stop:
        return announce(stop)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return announce(disk.full(Path(error.filename or receipt.resolve()).parent))
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    processes.stop_on_sigterm()
    processes.die_with_parent()
    sys.exit(130 if processes.is_orphan(int(sys.argv[3])) else run(sys.argv[1], Path(sys.argv[2])))
