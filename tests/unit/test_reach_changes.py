"""`compare` where one side reaches the goal and the other does not."""

import pytest

from linux_support import store_runs
from mlagents_bench.analysis.comparison import compare_studies
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.report.tables import rebuild
from support import rollerball

MIRRORED = {"stopped-reaching": "started-reaching", "reaches-less-often": "reaches-more-often", None: None}


def side(folder, reached, runs, budget=8000, otherwise="budget"):
    def outcome(spec):
        if spec.seed <= 1000 * reached:
            return {"steps": 4000 + spec.seed // 10}
        return {"outcome": otherwise, "steps": budget, "rate": 2000}

    store_runs(rollerball(folder, goal={"reward": 1}, seeds=runs, budget={"steps": budget}), outcome)
    rebuild(study := folder / "results" / "study")
    return StudyAnalysis.load(study).summary


def code(a, b):
    change = compare_studies(a, b).reach_changes.get("plain")
    return change and change.code


@pytest.mark.parametrize(
    ("in_a", "in_b", "expected"),
    [
        ((6, 6), (0, 3), "stopped-reaching"),
        ((2, 2), (0, 2), "stopped-reaching"),
        ((6, 6), (0, 3, 8000, "failed"), "stopped-reaching"),
        ((6, 6), (0, 3, 6000), "stopped-reaching"),
        ((6, 6), (1, 6), "reaches-less-often"),
        ((6, 6), (5, 6), None),
        ((1, 6), (0, 6), None),
        ((0, 3), (0, 3), None),
        ((6, 6), (0, 3, 2000), None),  # A had not reached the goal by B's budget either
    ],
)
def test_a_change_in_how_often_the_goal_is_reached_and_its_mirror_image(tmp_path, in_a, in_b, expected):
    a, b = side(tmp_path / "a", *in_a), side(tmp_path / "b", *in_b)
    assert (code(a, b), code(b, a)) == (expected, MIRRORED[expected])


def test_no_speedup_is_given_when_one_side_stopped_reaching_the_goal(tmp_path):
    comparison = compare_studies(side(tmp_path / "a", 6, 6), side(tmp_path / "b", 0, 3))
    change = comparison.reach_changes["plain"]
    assert (change.a, change.b, change.p_value) == ((6, 6), (0, 3), pytest.approx(1 / 84))
    assert (comparison.speedups, comparison.steps_changes) == ({}, {})
