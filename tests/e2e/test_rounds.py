"""The engine, called as a search calls it."""

from linux_support import planned
from mlagents_bench import store
from mlagents_bench.contract import Budget
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.engine import execute
from mlagents_bench.planning.plan import Run
from mlagents_bench.planning.request import Request
from support import matching, table


def test_rounds_share_a_batch_and_a_capped_run_is_stopped_and_not_failed(tmp_path, local_stack):
    study = matching(tmp_path, seeds=2, budget={"steps": 1000})
    request = Request(studies=[study], results=tmp_path / "results", runtime="local")
    setup = planned(study, runtime="local").loaded.setups["plain"]
    with Batch(request.results, request.batch) as batch:
        study.rename(study.with_suffix(".away"))  # the plan is made once: nothing reads the study again
        capped, whole = execute(
            batch,
            request,
            [Run.of(setup, 9000, batch.name, 1, cap=Budget(steps=300)), Run.of(setup, 1000, batch.name, 2)],
        )
        study.with_suffix(".away").rename(study)
        rest = planned(study, runtime="local", batch=batch.name)
        assert [run.spec.seed for run in rest.to_train] == [2000]
        (last,) = execute(batch, request, rest.to_train, [rest])

    assert [record.outcome for record in (capped, whole, last)] == ["stopped", "budget", "budget"]
    assert 300 <= capped.behaviors["Match"].steps < 1000 <= whole.behaviors["Match"].steps
    assert table(tmp_path)["batch"].tolist() == [request.batch] * 2
    assert table(tmp_path, "summary")[["runs", "failed"]].to_numpy().tolist() == [[2, 0]]
    assert store.read_analysis(request.results / "study").failed == 0
    (again,) = planned(matching(tmp_path, seeds=[9000], budget={"steps": 1000}), runtime="local").to_train
    assert again.why == "new"
