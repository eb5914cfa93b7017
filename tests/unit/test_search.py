"""The search, in seeded simulations where the truth is known."""

import dataclasses
import math

import numpy as np
import optuna
import pytest

from mlagents_bench.tuning import outputs, race, storage
from mlagents_bench.tuning.log import Result
from mlagents_bench.tuning.search import FIRST_CONFIRMING_SEED, TooShort
from mlagents_bench.tuning.space import BATCH, BUFFER
from simulation import SPACE, Paper, random_search, search

FAST = dataclasses.replace(SPACE, base=SPACE.base | {"accelerate": False})
SMALL = dataclasses.replace(SPACE, outside={}, inside={BATCH: SPACE.inside[BATCH]})


def test_it_finds_a_gain_on_time_and_confirms_it_on_seeds_that_chose_nothing():
    for seed in range(4):
        paper = Paper(seed)
        asked, extent = search(paper, 3600).run()
        assert paper.clock <= 3600 * 1.1
        assert extent == tuple(map(len, paper.confirmed[:2])) and extent.blocks >= 6
        assert not paper.seeds_searched & set(asked.seeds(extent.seeds))
        assert paper.typical(asked.changes) < 100 / 2


@pytest.mark.parametrize("games", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_on_the_same_time_it_beats_random_search_without_capping(games):
    gains = []
    for seed in range(games):
        ours = search(paper := Paper(seed), 3600)
        winner, searched = ours.run()[0].changes, ours.log.get("confirming_from")
        rivals = [random_search(Paper(seed), searched, seed, seeds) for seeds in (1, 3)]
        gains.append([paper.typical(rival) / paper.typical(winner) for rival in rivals])
    print(
        "gain over random search on one seed and on three:",
        np.exp(np.log(gains).mean(axis=0)),
        (np.array(gains) > 1).mean(axis=0),
    )
    assert (np.exp(np.log(gains).mean(axis=0)) > 1.1).all()


@pytest.mark.parametrize(("searches", "within"), [(40, SMALL), pytest.param(200, FAST, marks=pytest.mark.slow)])
def test_where_nothing_differs_it_seldom_claims_a_gain(searches, within):
    claims = confirmed = 0
    for seed in range(searches):
        paper = Paper(seed, effect=0)
        asked = search(paper, 5400, within=within).run()[0]
        confirmed += bool(asked.changes)
        rivals = [side for side, changes in enumerate((asked.changes, asked.fast), 1) if changes]
        claims += any(paper.speedup(side).verdict == "faster" for side in rivals)
        assert paper.clock <= 5400 * 1.1
    print(f"{claims} claims and {confirmed} leaders in {searches} searches")
    assert confirmed > searches / 2  # the search itself is mostly fooled
    assert claims <= 0.05 * searches + 2  # 2.5% are expected for each trainer, and the count is random


def test_the_race_is_for_the_stock_trainer_and_its_winner_is_confirmed_with_the_accelerator_too():
    found = search(paper := Paper(0), 3600, within=FAST)
    asked, (blocks, _) = found.run()
    assert asked.fast == asked.changes | {"accelerate": True} != asked.changes
    assert [entry.changes for entry in found.log.entries if "accelerate" in entry.changes] == [asked.fast]
    assert blocks >= 6 and paper.clock <= 3600 * 1.1
    assert paper.speedup(2).value > 2 * paper.speedup(1).value
    assert not search(Paper(0, effect=0, spread=0), 3600, within=FAST).run()[0].fast


def test_a_quick_winners_own_seeds_keep_the_interval_finite_when_the_baseline_misses_once():
    class Stuck(Paper):
        def run(self, changes, seed, cap):
            if changes or seed < FIRST_CONFIRMING_SEED or self.confirmed[0]:
                return super().run(changes, seed, cap)
            self.clock += cap
            return Result("budget", cap)

    _, extent = search(paper := Stuck(0, spread=0), 2700).run()
    assert 6 <= extent.blocks < extent.seeds == 8 and paper.clock <= 2700 * 1.1
    del paper.confirmed[0][6:]
    assert paper.speedup().low > 1 and not paper.speedup().is_open
    del paper.confirmed[1][6:]
    assert paper.speedup().is_open


def test_four_whole_runs_of_the_baseline_are_preferred_to_six_that_are_cut_short():
    asked, extent = search(paper := Paper(0, spread=0), 1600).run()
    assert 4 <= asked.least_blocks <= extent.blocks < 7 and asked.least_blocks < 6
    assert not paper.speedup().is_open and paper.clock <= 1600 * 1.1


def test_a_stopped_run_is_never_a_failure():
    found = search(Paper(1), 3600)
    found.run()
    outcomes = [entry.result.outcome for entry in found.log.entries]
    assert outcomes.count("stopped") > 10 and "failed" not in outcomes
    assert all(trial.state.name in ("COMPLETE", "RUNNING") for trial in found.log.study.trials)


def test_a_candidate_whose_model_collapses_never_leads():
    found = search(Paper(2, collapses=lambda changes: changes.get("areas", 1) > 4), 3600)
    winner = found.run()[0].changes
    assert winner and winner.get("areas", 1) <= 4
    assert found.log.get("unsound")


@pytest.mark.parametrize("dies_at", [20, 200, 900, 2300])
def test_after_a_kill_it_goes_on_and_repeats_no_run(dies_at):
    study, paper = optuna.create_study(sampler=race.sampler(0)), Paper(3)
    paper.dies_at = dies_at
    with pytest.raises(KeyboardInterrupt):
        (first := search(paper, 3600, study)).run()
    paper.dies_at = math.inf
    second = search(paper, 3600, study)
    assert second.log.entries == first.log.entries
    asked, extent = second.run()
    assert second.log.entries[: len(first.log.entries)] == first.log.entries
    assert paper.clock <= 3600 * 1.1 and paper.speedup().verdict == "faster"
    ended = paper.clock
    assert search(paper, 3600, study).run() == (asked, extent)
    assert paper.clock == ended
    paper.confirmed = [[], [], []]
    longer, _ = search(paper, 9000, study).run()
    assert not set(longer.seeds(12)) & set(asked.seeds(12))


def test_with_no_winner_the_baseline_gets_the_time_that_is_left_and_never_too_little_to_start():
    class Costly(Paper):
        def play(self, entries, evaluation):
            self.clock += 150
            return [1.0] * 10

    asked, _ = search(Costly(0, effect=0, spread=0), 2000, within=SMALL).run()
    assert not asked.changes
    assert asked.seconds is None or asked.seconds > 200


def test_with_a_goal_more_agents_must_pay_for_themselves_to_make_the_shortlist():
    found = search(Paper(0, spread=0), 3600)  # 4, 16 and 64 areas have 3.25, 3.81 and 3.95 times the rate
    found.run()
    assert found.log.get("shortlist") == [{"areas": 4}]


def test_an_opening_that_takes_the_lead_is_made_again():
    class Slope(Paper):
        def typical(self, changes):
            return 100 * (256 / changes.get(BATCH, 256)) ** 0.5

    found = search(Slope(0, spread=0), 3600, within=SMALL)
    found.run()
    assert found.log.get("leaders") == [{}, *({BATCH: size, BUFFER: 10 * size} for size in (1024, 4096))]
    assert all("opening" in trial.user_attrs for trial in found.log.study.trials[1:3])


def test_too_little_time_is_said_early_with_what_would_fit():
    with pytest.raises(TooShort, match=r"60 s is too short for this game\. .* may take up to 7 min, so --time \d+m"):
        search(paper := Paper(0), 60).run()
    assert paper.clock < 10


@pytest.mark.parametrize("limit", [200, 400, 800, 1600])
def test_a_short_search_keeps_its_time_and_says_when_only_a_bound_can_follow(limit, capsys):
    for seed in range(3):
        paper = Paper(seed)
        try:
            search(paper, limit, within=FAST if seed else SPACE).run()
        except TooShort as short:
            assert "would fit" in str(short)
        assert paper.clock <= 1.1 * limit
    assert limit > 800 or "only a lower bound" in capsys.readouterr().out


def test_a_whole_search_ends_in_importances():
    found = search(Paper(0), 3600)
    found.run()
    assert sum(outputs.importances(found.log).values()) == pytest.approx(1)


def test_a_search_is_read_back_from_optunas_own_storage(tmp_path):
    first = search(Paper(0, spread=0), 1600, storage.opened(tmp_path, "search"), SMALL)
    result = first.run()
    second = search(first.log.arena, 1600, storage.opened(tmp_path, "search"), SMALL)
    assert second.log.entries == first.log.entries and second.run() == result
