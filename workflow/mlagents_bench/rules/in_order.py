"""The workflow on Windows and macOS, which have no Snakemake here. On one host, its jobs go one at a time anyway."""

from contextlib import suppress

from mlagents_bench.errors import Stop
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.work import step_name
from mlagents_bench.rules.jobs import Job


def do_all(batch: Batch) -> None:
    work = batch.work()
    try:
        for name in (name for rule in ("player", "image", "probe", "train", "evaluate") for name in work.due(rule)):
            Job(batch, name, work).do()
    except Stop:
        if work.names and batch.done("train"):  # report on the runs that did finish
            with suppress(Stop):
                for name in (*work.due("tables"), step_name("report", {})):
                    Job(batch, name, work).do()
        raise
    for name in (*work.due("tables"), *work.due("report")):
        Job(batch, name, work).do()
