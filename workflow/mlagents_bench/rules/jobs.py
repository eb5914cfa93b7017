"""Usage: python -m mlagents_bench.rules.jobs RESULTS RULE STEP PARENT_PID OUTPUT...

What each Snakemake rule runs. A job imports only what it needs, and does nothing where the plan has nothing for it.
"""

import errno
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from mlagents_bench import files, runtimes, store
from mlagents_bench.analysis import terminal
from mlagents_bench.errors import Stop
from mlagents_bench.execution import disk, estimate, evaluate, probe, standing, train
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.execution.launcher import Cancellation
from mlagents_bench.execution.progress import Progress
from mlagents_bench.execution.work import Step, Work
from mlagents_bench.players.build import build
from mlagents_bench.store import layout
from mlagents_bench.store.manifest import PLANNED
from mlagents_bench.system import locks, processes


class Job:
    """A method for each rule. What it returns goes into the rule's receipt."""

    def __init__(self, batch: Batch, step: str, work: Work | None = None) -> None:
        self._batch, self._results, self._name = batch, batch.results, step
        self._work, self._task = work or batch.work(), batch.task(step)

    def image(self) -> None:
        setups = self._task.setups
        editors = {s.player.unity.version for s in setups if s.player.unity and s.identity.factors["mode"] == "editor"}
        with locks.no_timed_run():
            for version in (None, *sorted(editors)):
                runtimes.named(self._work.request.runtime).prepare(setups[0].stack, version)

    def player(self) -> None:
        with locks.no_timed_run():
            build(self._task.setups[0].player, self._results)

    def probe(self) -> None:
        with locks.no_timed_run():
            shown = probe.check(self._task.setups, self._batch.folder, self._results)
        if self._task.manifest:  # only now: a study that is refused leaves the stored one as it was
            store.write_manifest(self._results, self._task.manifest)
            runs = [run for name in self._of_this_study() if (run := self._batch.task(name).run)]
            visits = [shown.get(run.spec.configuration, {}).get(probe.Visit.of(run.setup), {}) for run in runs]
            if said := estimate.sentence(runs, list(map(estimate.seconds, runs, visits))):
                print(said + " Slurm may run several at once." * self._work.request.slurm, flush=True)

    def _of_this_study(self) -> dict[str, Step]:
        """The runs that are due."""
        study = self._work.steps[self._name].wildcards["study"]
        return {name: step for name, step in self._work.due("train").items() if step.wildcards["study"] == study}

    def train(self) -> str:
        step, total = self._work.steps[self._name], len(self._work.due("train"))
        if run := self._task.run:
            usual = self._work.usual_seconds(self._name, self._batch.done("train"))
            progress = Progress(run, step.number, total, usual, self._work.title)
            train.train(run, self._results, self._work.request.slurm, progress, Cancellation())
            following = next((one for one in self._of_this_study().values() if one.number > step.number), step)
            if self._work.names and following.wildcards["seed"] != step.wildcards["seed"]:
                standing.show(self._results / run.spec.study)
        return step.attempt

    def evaluate(self) -> str:
        if due := self._task.evaluation:
            title = f"evaluation {self._work.steps[self._name].number} of {len(self._work.due('evaluate'))}"
            evaluate.evaluate(due, self._results, self._work.title or title)
        return self._batch.name

    def tables(self) -> None:
        assert self._task.manifest
        study = self._results / self._task.manifest.name
        with locks.no_timed_run():
            from mlagents_bench.analysis.tables import refresh

            store.write_manifest(self._results, self._task.manifest)
            done = refresh(self._results, only=study)
            if self._task.setups and not done.lost:
                from mlagents_bench.filming import film_leader

                film_leader(self._results, study.name, self._task.setups)
        print("".join(f"{line}\n" for line in done.lines), end="", flush=True)
        if done.lost and ((study / PLANNED).exists() or not (study / layout.SCALARS).exists()):
            raise done.lost[study.name]

    def report(self) -> None:
        with locks.no_timed_run():
            from mlagents_bench.analysis.tables import refresh
            from mlagents_bench.report import write_report

            lines = refresh(self._results).lines  # it shows the folder's other studies too
            left_out = write_report(self._results)
        lines += [f"Warning: the study {name} is left out of the report, which says why." for name in left_out]
        print("".join(f"{line}\n" for line in lines), end="", flush=True)

    def verdict(self) -> None:
        """The engine starts Snakemake in another folder, from which the user's path does not lead to the results."""
        terminal.conclude(self._results if self._work.by_engine else self._work.request.results, self._work.names)

    def do(self) -> str | None:
        began = time.monotonic()
        receipt: str | None = getattr(self, self._name.partition("-")[0])()
        self._batch.note_done(self._name, time.monotonic() - began)
        return receipt

    def run(self, outputs: list[Path]) -> int:
        try:
            receipt = self.do()
            real = [self._results / name for name in (*self._work.names, store.REPORT.parent.name)]
            for output in (output for output in outputs if output.parent.resolve() not in map(Path.resolve, real)):
                files.write_text(output, f"{receipt or ''}\n")  # a receipt, or a stand-in
        except Stop as stop:
            return self._announce(stop)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            return self._announce(disk.full(self._results))
        except KeyboardInterrupt:
            return 130
        return 0

    def _announce(self, stop: Stop) -> int:
        if self._work.by_engine:
            with suppress(OSError):  # on a full disk, which the engine then sees for itself
                self._batch.note_error(self._name, stop)
        else:
            print(f"Error: {stop}", file=sys.stderr, flush=True)
        return stop.status


if __name__ == "__main__":
    results, _, step, parent, *outputs = sys.argv[1:]  # RULE is for the list of processes
    processes.stop_on_sigterm()
    if not processes.die_with(int(parent)):
        sys.exit(130)
    status = Job(Batch(Path(results), os.environ[VARIABLE]), step).run(list(map(Path, outputs)))
    sys.stdout.flush()
    os._exit(status)  # everything is written, and taking pandas down in order is slow
