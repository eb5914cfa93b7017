"""A run whose job was started ahead of its turn is measured like any other."""

import os

import psutil
import pytest

from linux_support import left_running, planned
from mlagents_bench import files, store
from mlagents_bench.execution import standby, train
from mlagents_bench.execution.progress import Progress
from mlagents_bench.planning.plan import Run
from mlagents_bench.runtimes import base
from mlagents_bench.store import events
from mlagents_bench.system import host, locks, processes
from support import matching


class Watching(Progress):
    """Notes, during the run, the CPU time of the processes that stand by."""

    def __init__(self, run, scratch):
        super().__init__(run, 1, 1, [])
        self._scratch, self.seen = scratch, []

    def update(self, now):
        self.seen.append(sum(sum(process.cpu_times()[:2]) for process in standing_by(self._scratch)))


def standing_by(scratch):
    return [found for folder in scratch.iterdir() for found in processes.with_variable(base.JOB, base.mark(folder))]


def test_it_sleeps_through_the_run_before_and_learns_and_weighs_the_same(tmp_path, local_stack):
    setup = planned(matching(tmp_path, budget={"steps": 800}), runtime="local").loaded.setups["plain"]
    runs = [Run.of(setup, 1000, f"20260101T000000000-000{number}", 1) for number in range(3)]
    (scratch := tmp_path / "scratch").mkdir()
    results, waiting, watching = tmp_path / "results", standby.Standby(scratch), Watching(runs[0], scratch)
    results.mkdir()
    try:
        train.train(runs[0], results, False, watching, waiting, later=2)
        assert len(watching.seen) > 1 and 0 < watching.seen[0] == pytest.approx(watching.seen[-1], abs=0.03)
        assert not locks.holders_of(host.cores())
        train.train(runs[1], results, False, Progress(runs[1], 1, 1, None), waiting, later=2)
        assert len(list(scratch.iterdir())) == 1
        victims = standing_by(scratch)
        (supervisor,) = (process for process in victims if process.ppid() == os.getpid())
        supervisor.kill()
        psutil.wait_procs([process for process in victims if process != supervisor], 10)
        train.train(runs[2], results, False, Progress(runs[2], 1, 1, None), waiting, later=0)
    finally:
        waiting.close()
    assert not left_running(results, "local") and not list(scratch.iterdir())

    first, second, alone = (store.Attempt(store.attempt_folder(results, run.spec), run.spec) for run in runs)
    assert [attempt.record.outcome for attempt in (first, second, alone)] == ["budget"] * 3
    assert second.record.clock_start - second.record.launched < second.record.import_seconds / 2
    timers = files.read_json(second.folder / "trainer" / "run_logs" / "timers.json")
    assert timers["total"] < second.record.job_seconds
    curves = [events.read(next(one.folder.rglob(events.PATTERN)), "").scalars.value.tolist() for one in (second, alone)]
    assert curves[0] == curves[1]
    for attempt in (first, second):
        memory = attempt.record.usage["trainer_peak_memory_mb"]
        assert memory == pytest.approx(alone.record.usage["trainer_peak_memory_mb"], rel=0.05)
