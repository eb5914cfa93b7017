"""The rates by which `tune` chooses, the levels that a study lists, and what becomes of mlagents-fast."""

import dataclasses
import io
from types import SimpleNamespace

import pandas as pd
import pytest

from mlagents_bench.planning.request import Request
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning import outputs, verdict
from mlagents_bench.tuning.log import Confirmation, Result
from mlagents_bench.tuning.search import TooShort
from mlagents_bench.tuning.space import Space
from mlagents_bench.tuning.subject import Subject
from simulation import SPACE, Paper, search
from support import MATCH, matching

OUTSIDE = dataclasses.replace(SPACE, inside={}, base={"areas": 1, "envs": 1})
FAST = Space({"areas": 1, "accelerate": False}, {"areas": [1, 2, 4]}, {})


class Plain(Paper):
    """Only the rate decides the time to the goal."""

    def __init__(self, seed=0, goal=1.0, cycle_steps=200, effect=1.0):
        super().__init__(seed, effect, spread=0)
        self.goal, self.cycle_steps = goal, cycle_steps

    def typical(self, changes):
        return 100 * 200 / self.rate(changes)


@pytest.mark.parametrize("cycle_steps", [200, 2000])
@pytest.mark.parametrize("goal", [1.0, None])
def test_no_rate_from_under_three_whole_cycles_chooses_anything_or_is_shown(goal, cycle_steps):
    for seed in range(3):  # the simulation makes such a rate three times too high or too low
        found = search(Plain(seed, goal, cycle_steps, effect=0), 3600, within=OUTSIDE)
        assert not found.run()[0].changes and not found.log.get("shortlist")
        trials = pd.read_csv(io.BytesIO(outputs.trials_csv(found.log, OUTSIDE)))
        assert trials["steps_per_second"].notna().equals(trials["cycles"] >= 3)
        assert trials["steps_per_second"].dropna().tolist() == [200] * trials["steps_per_second"].count() != []
        assert trials.groupby("trial")[["areas", "envs"]].nunique().max(axis=None) == 1


def test_with_long_cycles_the_runs_are_made_longer_and_the_gain_is_still_found():
    asked, extent = search(paper := Plain(goal=None, cycle_steps=2000), 3600, within=OUTSIDE).run()
    assert asked.changes["areas"] >= 16 and extent.blocks >= 6 and paper.clock <= 1.1 * 3600
    assert min(result.cycles for side in paper.confirmed for result in side) >= 3


@pytest.mark.parametrize(("cycle_steps", "limit"), [(10_000, 600), (30_000, 36_000)])
def test_with_no_goal_a_time_or_a_budget_that_holds_no_three_cycles_confirms_nothing(cycle_steps, limit):
    with pytest.raises(TooShort):
        search(paper := Plain(goal=None, cycle_steps=cycle_steps), limit, within=OUTSIDE).run()
    assert paper.clock < limit / 3


@pytest.mark.parametrize("cycle_steps", [200, 100_000])
def test_a_listed_time_scale_is_tried_and_wins_whether_or_not_a_rate_can_be_measured(tmp_path, cycle_steps):
    class RealTime(Plain):
        def rate(self, changes):
            return 100 * changes.get("time_scale", 1) ** 0.7

    settings = {"behaviors": {"Match": MATCH}, "engine_settings": {"time_scale": 1}}
    tune = {"space": {"time_scale": [5, 20]}, "keep": ["trainer", "accelerate"]}
    study = matching(tmp_path, settings=settings, goal={"reward": 1}, tune=tune)
    subject = Subject(yamlfile.read(study), Request(studies=[study], results=tmp_path / "results", runtime="docker"))
    found = search(RealTime(cycle_steps=cycle_steps), 2400, within=subject.space(False, False))
    winner = found.run()[0].changes
    assert {5, 20} <= {entry.changes.get("time_scale") for entry in found.log.entries}
    assert subject.configure(winner)[1].identity.trainer["engine_settings"]["time_scale"] == 20


@pytest.mark.parametrize("goal", [1.0, None])
def test_however_short_the_time_no_confirmation_lacks_a_faster_accelerator(goal):
    alone = 0
    for limit in range(150, 1000, 50):
        try:
            asked = search(paper := Plain(goal=goal), limit, within=FAST).run()[0]
        except TooShort:
            continue
        assert asked.fast == asked.winner | {"accelerate": True} and paper.clock <= 1.1 * limit
        alone += asked.stock_left_out
    assert alone


def test_an_accelerator_whose_rate_could_not_be_measured_is_kept():
    asked = search(Plain(cycle_steps=100_000), 3600, within=FAST).run()[0]
    assert asked.fast and asked.fast_gain is None


def test_one_that_crashes_is_not():
    class Crashing(Plain):
        def run(self, changes, seed, cap):
            return Result("failed") if "accelerate" in changes else super().run(changes, seed, cap)

    asked = search(Crashing(), 3600, within=FAST).run()[0]
    assert asked.changes and not asked.fast and asked.fast_gain == 0


@pytest.mark.parametrize(("gain", "code"), [(None, "too-short"), (3, "too-short"), (1.02, "no-gain"), (0, "failed")])
def test_its_absence_is_explained(gain, code):
    evidence = verdict.Evidence(SimpleNamespace(arms={}), {}, None)
    found = verdict.judge_fast(evidence, Confirmation({}, 0, None, None, 0, 0, 0, fast_gain=gain), applies=True)
    assert found.code == code and "mlagents-fast" in found.answer
