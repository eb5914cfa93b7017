"""What each Snakemake rule runs.

Usage: python -m mlagents_bench.scheduling.rule RESULTS RULE NODE SNAKEMAKE_PID OUTPUT...
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import Stop
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.scheduling.graph import JobGraph, load_job
from mlagents_bench.scheduling.jobs import run_job
from mlagents_bench.system import processes

INTERRUPTED = 130
CONCLUSION = "conclusion"  # The default target has no job. It prints the ranking, and fails if a run has failed.


def run_rule(batch: Batch, rule: str, name: str, outputs: list[Path]) -> int:
    """Runs the job of the node `name`, if it has one, writes the rule's receipts, and returns an exit status."""
    graph = JobGraph.load(batch)
    try:
        if rule == CONCLUSION:
            _conclude(batch, graph)
        elif job := load_job(batch, name):
            run_job(job, batch)
    except Stop as stop:
        announce(stop, batch, graph)
        return stop.status
    except KeyboardInterrupt:
        return INTERRUPTED
    # The tables and the report are real outputs, which the job has written itself.
    real_folders = {(batch.results / folder).resolve() for folder in (*graph.studies, store.REPORT.parent.name)}
    for output in outputs:
        if output.parent.resolve() not in real_folders:
            files.write_text(output, f"{graph.nodes[name].attempt if rule == 'train' else batch.name}\n")
    return 0


def _conclude(batch: Batch, graph: JobGraph) -> None:
    from mlagents_bench.report import terminal  # Other rules do without pandas.

    # The command line starts Snakemake in another folder, from which the user's path does not lead to the results.
    terminal.conclude(batch.results if graph.started_by_cli else graph.request.results, graph.studies)


def announce(stop: Stop, batch: Batch, graph: JobGraph) -> None:
    """Passes an error on to the command line that started Snakemake, or else prints it."""
    if graph.started_by_cli:
        with suppress(OSError):  # The disk is full, which the command line then sees for itself.
            batch.record_error(stop)
    else:
        print(f"Error: {stop}", file=sys.stderr, flush=True)


def main(results: str, rule: str, name: str, snakemake_pid: str, *outputs: str) -> int:
    """Runs one rule as a child of Snakemake, and dies when Snakemake does."""
    processes.stop_on_sigterm()
    if not processes.die_with(int(snakemake_pid)):
        return INTERRUPTED
    return run_rule(Batch(Path(results), os.environ[VARIABLE]), rule, name, [Path(output) for output in outputs])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
