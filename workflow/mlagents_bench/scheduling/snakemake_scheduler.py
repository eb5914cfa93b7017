"""The scheduler for studies on Linux, and for everything under Slurm. It starts Snakemake on a saved graph."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence

from mlagents_bench import assets, store
from mlagents_bench.errors import Stop, quoted_log
from mlagents_bench.execution import disk
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.planning.plan import Run
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.scheduling import snakemake_args
from mlagents_bench.scheduling.graph import JobGraph
from mlagents_bench.scheduling.scheduler import Scheduler
from mlagents_bench.system import processes

SLURM_SLOTS = 6
QUOTED_LINES = 60
ARGUMENTS_FIX = "\nFix: check the arguments after --. With --verbose among them, Snakemake says more."


class SnakemakeScheduler(Scheduler):
    """Runs each graph in one Snakemake process. `arguments` are the user's, from after the `--`."""

    def __init__(self, batch: Batch, request: Request, arguments: Sequence[str] = ()) -> None:
        super().__init__(batch, request)
        self._arguments = list(arguments)
        self._submitted: list[Run] = []
        self._title = ""

    def _run_graph(self, job_graph: JobGraph) -> None:
        job_graph.started_by_cli = True
        job_graph.save(self.batch)
        status, output = self._run_snakemake()
        if status:
            disk.check(self.batch.results)
            fix = ARGUMENTS_FIX if self._arguments else ""
            raise self.batch.error() or Stop(f"The workflow failed.{fix}{quoted_log(''.join(output[-QUOTED_LINES:]))}")

    def slots(self, setup: Setup) -> int:
        return SLURM_SLOTS if self.request.slurm else 1

    def submit(self, run: Run, title: str) -> None:
        """Only queues the run, since a running Snakemake takes no new jobs. `wait` starts all that are queued."""
        self._submitted.append(run)
        self._title = title

    def wait(self) -> list[Run]:
        runs, self._submitted = self._submitted, []
        self.run(runs, title=self._title)
        return runs

    def _run_snakemake(self) -> tuple[int, list[str]]:
        """Returns Snakemake's exit status and its own messages. The jobs print straight to our standard output."""
        command = [
            *(sys.executable, "-P", "-m", "snakemake", "results"),
            *("--snakefile", str(assets.SNAKEFILE)),
            *("--directory", str(self.batch.results / store.WORK)),
            *(("--profile", str(assets.PROFILES / "slurm")) if self.request.slurm else ("--cores", "all")),
            *("--scheduler", "greedy", "--drop-metadata", "--nolock", "--rerun-incomplete"),
            *snakemake_args.quoted(self._arguments),
        ]
        environment = os.environ | {VARIABLE: self.batch.name}
        process = processes.start(command, stderr=subprocess.PIPE, errors="replace", env=environment)
        lines: Iterable[str] = process.stderr or ()
        if self._arguments and "--verbose" not in self._arguments:
            lines = snakemake_args.without_frames(lines)
        output = []
        try:
            for line in lines:
                output.append(line)
                if self._arguments or self.request.slurm:
                    sys.stderr.write(line)
        except KeyboardInterrupt:
            process.terminate()
            process.communicate()  # The jobs hold this pipe too, so it closes once they have stopped their containers.
            raise
        return process.wait(), output
