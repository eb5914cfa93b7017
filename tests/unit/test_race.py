"""The rule by which the race compares a challenger with the incumbent."""

import dataclasses
import math

import optuna
import pytest

from mlagents_bench.tuning import race
from mlagents_bench.tuning.log import Ask, Log, Result, seed
from mlagents_bench.tuning.space import BATCH, Space
from simulation import SPACE, Paper, search

CUTOFF, MISS = 200, math.inf
TWO = Space({"areas": 1}, {"areas": [1, 2]}, {})
SMALL = dataclasses.replace(SPACE, outside={}, inside={BATCH: SPACE.inside[BATCH]})
CHALLENGER = {"areas": 2}


class Scripted(Paper):
    """Each side's seconds to the goal on each seed are given. A miss spends the study's budget in `miss_seconds`."""

    def __init__(self, incumbent, challenger, miss_seconds):
        super().__init__(0)
        self._times, self._miss_seconds = (incumbent, challenger), miss_seconds

    def run(self, changes, one_seed, cap):
        needs = self._times[bool(changes)][[seed(number) for number in range(8)].index(one_seed)]
        ends = self._miss_seconds if needs == MISS else needs
        self.clock += min(ends, cap)
        return Result("stopped" if cap < ends else "budget" if needs == MISS else "reached", min(ends, cap))


def challenger_wins(incumbent, challenger, miss_seconds=30):
    log = Log(Scripted(incumbent, challenger, miss_seconds), optuna.create_study(sampler=race.sampler(0)))
    log.train([Ask({}, seed(number), CUTOFF) for number in range(8)])
    contest = race.Race(log, TWO, [CHALLENGER], CUTOFF, lambda entries: True)
    contest.run(lambda: math.inf)
    return contest.incumbent == CHALLENGER


@pytest.mark.parametrize("miss_seconds", [5, 30, 500])
@pytest.mark.parametrize("missed_seed", [0, 3, 7])
def test_a_miss_counts_the_same_for_both(missed_seed, miss_seconds):
    slow, quick = ([MISS if number == missed_seed else time for number in range(8)] for time in (50, 40))
    assert challenger_wins(slow, quick, miss_seconds)
    assert not challenger_wins(quick, slow, miss_seconds)


def test_spending_the_budget_quickly_is_no_way_to_win():
    assert not challenger_wins([50] * 8, [MISS] * 8, miss_seconds=5)
    assert not challenger_wins([50] * 8, [45, *[MISS] * 7], miss_seconds=5)


def test_a_lucky_incumbent_is_scored_on_its_later_seeds_and_loses_its_place():
    log = Log(Scripted([50] * 8, [10, *[400] * 7], 0), optuna.create_study(sampler=race.sampler(0)))
    log.train([Ask({}, seed(0), CUTOFF)])
    contest = race.Race(log, TWO, [CHALLENGER], CUTOFF, lambda entries: True)
    contest.run(lambda: math.inf)
    assert log.get("leaders") == [{}, CHALLENGER, {}]
    assert contest.times(CHALLENGER)[:2] == [10, 2 * CUTOFF]
    assert race.rescored(log).best_params == {"areas": 0}


def test_the_sampler_sees_each_candidates_present_score_and_no_projection():
    found = search(Paper(1), 3600)
    found.run()
    contest = race.Race(found.log, SPACE, [], 0.08 * 3600, lambda entries: True)
    stored, seen = (
        study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
        for study in (found.log.study, race.rescored(found.log))
    )
    present = [contest.score(trial.user_attrs["changes"]) for trial in stored]
    assert [trial.value for trial in seen] == present != [trial.value for trial in stored]
    for trial, score in zip(stored, present, strict=True):
        results = [entry.result for entry in found.log.of(trial.user_attrs["changes"])]
        if [result.outcome for result in results] == ["stopped"] and results[0].seconds > 11:
            assert score == pytest.approx(math.log(2 * results[0].seconds))


def test_trials_side_by_side_are_proposed_with_the_others_in_view(monkeypatch):
    class Wide(Paper):
        width = 6

    running, rescored = [], race.rescored

    def watched(log):
        study = rescored(log)
        running.append(len(study.get_trials(states=[optuna.trial.TrialState.RUNNING])))
        return study

    monkeypatch.setattr(race, "rescored", watched)
    search(Wide(0), 5400, within=SMALL).run()
    assert max(running) == 5 and race.sampler(0)._constant_liar


def test_a_run_that_an_earlier_release_stored_is_read():
    row = dataclasses.asdict(Result("stopped", 4.0)) | {"first_value": 0.1, "last_value": 0.5}
    assert Result.stored(row) == Result("stopped", 4.0)
