"""What the commands and the search ask of a scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from mlagents_bench.execution.batch import Batch
from mlagents_bench.planning.plan import PendingEvaluation, Run, StudyPlan
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.scheduling import graph, jobs


class Scheduler(ABC):
    """Decides when and where the jobs of one batch run. A run that fails is recorded, and raises nothing."""

    def __init__(self, batch: Batch, request: Request) -> None:
        self.batch = batch
        self.request = request
        self._built: set[tuple[str, str, str]] = set()

    def run_studies(self, plans: Sequence[StudyPlan]) -> None:
        """Does all that the plans lack, from the builds to the report."""
        self._run_graph(graph.of_studies(self.request, plans))

    def run(self, runs: Sequence[Run] = (), evaluations: Sequence[PendingEvaluation] = (), title: str = "") -> None:
        """Trains the runs, then does the evaluations, and returns when all have ended."""
        if runs or evaluations:
            self.build([*(run.setup for run in runs), *(evaluation.setup for evaluation in evaluations)])
            self._run_graph(graph.of_runs(self.request, runs, evaluations, title))

    def build(self, setups: Iterable[Setup]) -> None:
        """Builds those configurations' players and images on this host, once in a batch."""
        needed = {(setup.stack, setup.player.digest, setup.identity.factors["mode"]): setup for setup in setups}
        for job in jobs.build_jobs(setup for key, setup in needed.items() if key not in self._built):
            jobs.run_job(job, self.batch)
        self._built.update(needed)

    @abstractmethod
    def _run_graph(self, job_graph: graph.JobGraph) -> None:
        """Runs every job that is due."""

    @abstractmethod
    def slots(self, setup: Setup) -> int:
        """Returns how many runs of that configuration may be submitted at a time."""

    @abstractmethod
    def submit(self, run: Run, title: str) -> None:
        """Hands over a run, and returns without waiting for it. `title` starts its lines of progress."""

    @abstractmethod
    def wait(self) -> list[Run]:
        """Waits until at least one submitted run has ended, and returns those that have."""

    def close(self) -> None:  # noqa: B027
        """Stops the submitted runs that are still going."""
