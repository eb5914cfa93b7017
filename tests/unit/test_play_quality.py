"""What a study's evaluation is allowed to say of how the models play."""

import pytest

from linux_support import store_evaluations, store_runs
from mlagents_bench.analysis import quality
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.report.tables import rebuild
from support import rollerball


def evaluated(folder, returns, **keys):
    study = rollerball(folder, configurations={"slow": {}, "fast": {"areas": 9}}, evaluation={"episodes": 3}, **keys)
    store_evaluations(store_runs(study, lambda spec: {"rate": 100 if spec.configuration == "slow" else 300}), returns)
    rebuild(results := folder / "results" / "study")
    return StudyAnalysis.load(results).summary


@pytest.mark.parametrize(
    ("gap", "noise", "seeds", "code"),
    [
        (0, 0, 6, "no-worse"),
        (0, 0, 3, "too-few-seeds"),
        (2, 0.1, 6, "better"),
        (-2, 0.1, 6, "worse"),
        (-2, 10, 6, "not-shown"),
    ],
)
def test_no_worse_needs_a_lower_bound(tmp_path, gap, noise, seeds, code):
    def returns(spec):
        return [10 + noise * spec.seed / 1000 + (gap if spec.configuration == "fast" else 0)] * 3

    assert quality.compare_play(evaluated(tmp_path, returns, seeds=seeds)).code == code
