"""The two schedulers, called as the commands call them, with the real trainer."""

import signal
from contextlib import closing
from dataclasses import replace

import pytest

from linux_support import left_running, planned
from mlagents_bench import files, store
from mlagents_bench.contract import Budget, as_json
from mlagents_bench.execution.batch import Batch
from mlagents_bench.planning.plan import Run
from mlagents_bench.planning.request import Request
from mlagents_bench.scheduling.pool import Pool
from mlagents_bench.scheduling.snakemake_scheduler import SnakemakeScheduler
from mlagents_bench.system import host, locks
from support import finish, in_runs, matching, start, table, wait_for


def request_for(study):
    return Request(studies=[study], results=study.parent / "results", runtime="local")


def record_of(run, request):
    return store.Attempt(store.attempt_folder(request.results, run.spec), run.spec).record


@pytest.mark.skipif(len(host.cores()) < 2, reason="needs two cores")
def test_the_pool_trains_submitted_runs_side_by_side_on_cores_of_their_own(tmp_path, local_stack):
    study = matching(tmp_path, configurations={"narrow": {"cpus": 1}, "whole": {}}, budget={"seconds": 300})
    request, setups = request_for(study), planned(study, runtime="local").loaded.setups
    with Batch(request.results, request.batch) as batch, closing(Pool(batch, request)) as pool:
        assert [pool.slots(setups[name]) for name in ("narrow", "whole")] == [len(host.cores()), 1]
        short = Run.of(setups["narrow"], 1000, batch.name, 1, cap=Budget(steps=3000))
        long = Run.of(setups["narrow"], 2000, batch.name, 2)
        for run in (short, long):
            pool.submit(run, "")
        assert pool.wait() == [short]
        wait_for(lambda: len(in_runs(tmp_path)) == 2)
    capped, cancelled = record_of(short, request), record_of(long, request)
    assert capped.outcome == "stopped" and capped.behaviors["Match"].steps >= 3000
    assert store.Attempt(store.attempt_folder(request.results, long.spec), long.spec).outcome == "interrupted"
    assert cancelled.launched < capped.clock_start and not set(capped.cpu_set) & set(cancelled.cpu_set)
    assert not left_running(request.results, "local")


def test_the_pool_runs_a_whole_study_as_on_a_system_without_snakemake(tmp_path, local_stack):
    study = matching(tmp_path, evaluation={"episodes": 2})
    request = request_for(study)
    with Batch(request.results, request.batch) as batch:
        Pool(batch, request).run_studies([planned(study, runtime="local", batch=batch.name)])
    assert table(tmp_path)[["outcome", "eval_episodes", "batch"]].to_numpy().tolist() == [["budget", 2, request.batch]]
    assert planned(study, runtime="local").report_is_current


@pytest.mark.slow
def test_snakemake_takes_single_runs_and_evaluations_as_a_search_under_slurm_gives_them(tmp_path, local_stack):
    study = matching(tmp_path, seeds=2, budget={"steps": 1000}, evaluation={"episodes": 2})
    request = request_for(study)
    plan = planned(study, runtime="local", batch=request.batch)
    whole, other = plan.to_train
    capped = replace(other, spec=replace(other.spec, cap=Budget(steps=300)))
    with Batch(request.results, request.batch) as batch:
        scheduler = SnakemakeScheduler(batch, request)
        study.rename(study.with_suffix(".away"))  # The plan is made once, and nothing reads the study again.
        for run in (whole, capped):
            scheduler.submit(run, "trial")
        assert scheduler.wait() == [whole, capped]
        scheduler.run(evaluations=plan.to_evaluate[:1])
        study.with_suffix(".away").rename(study)
    assert [record_of(run, request).outcome for run in (whole, capped)] == ["budget", "stopped"]
    due = plan.to_evaluate[0]
    assert len(due.attempt.evaluation(files.digest(as_json(due.settings))).behaviors["Match"].returns) == 2
    assert [(run.spec.seed, run.why) for run in planned(study, runtime="local").to_train] == [(2000, "new")]


@pytest.mark.slow
def test_ctrl_c_ends_a_search_whose_next_run_waits_for_cores(tmp_path, local_stack):
    matching(tmp_path, budget={"steps": 10**6})
    command = start(tmp_path, "tune", "study.yaml", "--runtime", "local", "--time", "1h")
    wait_for(lambda: list(tmp_path.glob("results/study-tuned/search/runs/*/*/spec.json")))
    with locks.no_timed_run():
        next(line for line in command.stdout if line.startswith("Waiting for cores"))
        command.send_signal(signal.SIGINT)
        finish(command, 130, seconds=60)
    assert not left_running(tmp_path / "results", "local")
