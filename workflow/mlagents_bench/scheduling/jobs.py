"""The seven kinds of job, one for each Snakemake rule, and `run_job`, which both schedulers call."""

import errno
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from mlagents_bench import runtimes, store
from mlagents_bench.execution import disk, estimate, interim_ranking, probe, time_left
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.evaluate import evaluate
from mlagents_bench.execution.launcher import Cancellation
from mlagents_bench.execution.progress import Progress
from mlagents_bench.execution.train import train
from mlagents_bench.planning.plan import PendingEvaluation, Run
from mlagents_bench.planning.setup import Setup
from mlagents_bench.players.build import build
from mlagents_bench.players.player import Player
from mlagents_bench.system import locks


class ImageJob(BaseModel):
    """Builds the container image, or the local stack, that some configurations share."""

    rule: Literal["image"] = "image"
    setups: list[Setup]


class PlayerJob(BaseModel):
    """Builds a player, unless the cache has it."""

    rule: Literal["player"] = "player"
    player: Player


class ProbeJob(BaseModel):
    """Starts a study's players briefly, to refuse a bad study early and to estimate how long its runs will take."""

    rule: Literal["probe"] = "probe"
    manifest: store.Manifest
    setups: list[Setup]
    runs: list[Run]
    on_slurm: bool


class TrainJob(BaseModel):
    """Trains one run."""

    rule: Literal["train"] = "train"
    run: Run
    title: str  # starts each line of progress
    on_slurm: bool = False
    position: int = 0  # in the batch's queue of runs
    shows_time_left: bool = False
    ends_block: bool = False  # whether to print the ranking so far afterwards
    shares_terminal: bool = False  # with other runs, so its line of progress cannot be redrawn in place


class EvaluateJob(BaseModel):
    """Lets a finished run's saved models play."""

    rule: Literal["evaluate"] = "evaluate"
    evaluation: PendingEvaluation
    title: str


class TablesJob(BaseModel):
    """Writes a study's tables, and films its best model if that is among `setups`."""

    rule: Literal["tables"] = "tables"
    manifest: store.Manifest
    setups: list[Setup]


class ReportJob(BaseModel):
    """Writes the report on the whole results folder."""

    rule: Literal["report"] = "report"


AnyJob = ImageJob | PlayerJob | ProbeJob | TrainJob | EvaluateJob | TablesJob | ReportJob
JOB_FILE: TypeAdapter[AnyJob] = TypeAdapter(Annotated[AnyJob, Field(discriminator="rule")])
RULES = ("player", "image", "probe", "train", "evaluate", "tables", "report")  # Each needs only those before it.


def build_jobs(setups: Iterable[Setup]) -> list[ImageJob | PlayerJob]:
    """Returns the jobs that build what those configurations need: one for each player, and one for each stack."""
    players: dict[str, PlayerJob] = {}
    images: dict[str, ImageJob] = {}
    for setup in setups:
        players.setdefault(setup.player.digest, PlayerJob(player=setup.player))
        images.setdefault(setup.stack, ImageJob(setups=[])).setups.append(setup)
    return [*players.values(), *images.values()]


def run_job(job: AnyJob, batch: Batch, cancellation: Cancellation | None = None) -> None:
    """Does one job's work, and raises `Stop` if the command cannot go on.

    A run takes cores for itself alone. Every other job waits until no run on this host is being timed.
    """
    try:
        if isinstance(job, TrainJob):
            _train(job, batch, cancellation or Cancellation())
        else:
            with locks.no_timed_run():
                _run_untimed(job, batch)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk.full(batch.results) from error
        raise


def _train(job: TrainJob, batch: Batch, cancellation: Cancellation) -> None:
    began = time.monotonic()
    queue = time_left.queue_at(batch.folder, job.position) if job.shows_time_left else None
    progress = Progress(job.run, job.title, queue, redraw=not job.shares_terminal)
    train(job.run, batch.results, job.on_slurm, progress, cancellation)
    time_left.record_duration(batch.folder, job.position, time.monotonic() - began)
    if job.ends_block:
        interim_ranking.show(batch.results / job.run.spec.study)


def _run_untimed(job: AnyJob, batch: Batch) -> None:
    match job:
        case ImageJob():
            _build_image(job.setups)
        case PlayerJob():
            build(job.player, batch.results)
        case ProbeJob():
            _probe(job, batch)
        case EvaluateJob():
            evaluate(job.evaluation, batch.results, job.title)
        case TablesJob():
            _write_tables(job, batch.results)
        case ReportJob():
            from mlagents_bench.report import pipeline  # Other jobs do without pandas and Matplotlib.

            pipeline.update_report(batch.results)


def _build_image(setups: list[Setup]) -> None:
    runtime, stack = runtimes.named(setups[0].identity.runtime), setups[0].stack
    runtime.prepare(stack)
    in_editor = [setup.player.unity for setup in setups if setup.identity.factors["mode"] == "editor"]
    for version in sorted({project.version for project in in_editor if project}):
        runtime.prepare(stack, version)


def _probe(job: ProbeJob, batch: Batch) -> None:
    answers = probe.check(job.setups, batch.folder, batch.results)
    store.write_manifest(batch.results, job.manifest)  # Only now, so that a refused study leaves the stored one.
    seconds = [estimate.seconds(run, answers[run.spec.configuration][probe.Visit.of(run.setup)]) for run in job.runs]
    sentence = estimate.sentence(job.runs, seconds)
    if sentence:
        print(f"{sentence} Slurm may run several at once." if job.on_slurm else sentence, flush=True)


def _write_tables(job: TablesJob, results: Path) -> None:
    from mlagents_bench.filming import film_leader  # Other jobs do without pandas and Matplotlib.
    from mlagents_bench.report import pipeline

    pipeline.update_tables(results, job.manifest)
    if job.setups:
        film_leader(results, job.manifest.name, job.setups)
