"""The search, in seeded simulations where the truth is known."""

import dataclasses
import math

import numpy as np
import optuna
import pytest

from mlagents_bench.commands import tune
from mlagents_bench.store.search_state import TrialResult
from mlagents_bench.tuning import confirmation, outputs, race, storage
from mlagents_bench.tuning.space import BATCH_SIZE, SearchSpace
from mlagents_bench.tuning.time_budget import TooShortError
from simulation import SPACE, SimulatedGame, random_search, search

FAST = dataclasses.replace(SPACE, can_accelerate=True)
ADAPTIVE = dataclasses.replace(FAST, can_adapt=True)
SMALL = dataclasses.replace(SPACE, system={}, hyperparameters={BATCH_SIZE: SPACE.hyperparameters[BATCH_SIZE]})


def test_it_finds_a_gain_on_time_and_confirms_it_on_seeds_that_chose_nothing():
    for seed in range(4):
        game = SimulatedGame(seed)
        plan, seeds = search(game, 3600).run()
        assert game.clock <= 3600 * 1.1
        assert seeds == tuple(map(len, game.confirmed[:2])) and seeds.baseline >= 6
        assert not game.seeds_searched & set(confirmation.seeds(plan, seeds.challengers))
        assert game.typical(plan.changes) < 100 / 2


@pytest.mark.parametrize("games", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_on_the_same_time_it_beats_random_search_without_capping(games):
    gains = []
    for seed in range(games):
        ours = search(game := SimulatedGame(seed), 3600)
        winner, searched = ours.run()[0].changes, ours.history.state.confirmation_start
        rivals = [random_search(SimulatedGame(seed), searched, seed, seeds) for seeds in (1, 3)]
        gains.append([game.typical(rival) / game.typical(winner) for rival in rivals])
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
        game = SimulatedGame(seed, effect=0)
        plan = search(game, 5400, within=within).run()[0]
        confirmed += bool(plan.changes)
        rivals = [side for side, changes in enumerate((plan.changes, plan.fast), 1) if changes]
        claims += any(game.speedup(side).verdict == "faster" for side in rivals)
        assert game.clock <= 5400 * 1.1
    print(f"{claims} claims and {confirmed} leaders in {searches} searches")
    assert confirmed > searches / 2  # the search itself is mostly fooled
    assert claims <= 0.05 * searches + 2  # 2.5% are expected for each trainer, and the count is random


def test_the_progress_line_calls_that_trial_the_best_which_the_search_would_recommend():
    found = search(game := SimulatedGame(0), 3600, within=FAST)
    submit, passed_over = game.submit, []

    def check(request, trial):
        if found.best:
            runs, status = found.history.state.runs, tune._status(found, 3600)
            assert (
                "confirming" in status or f"best trial-{found.history.runs_of(found.best.changes)[0].trial}," in status
            )
            if not found.best.seconds:
                passed_over.extend(
                    run for run in runs if found.rate_of(run.changes) > found.rate_of(found.best.changes)
                )
        submit(request, trial)

    game.submit = check
    found.run()
    assert passed_over  # more agents had a higher rate, but not by enough


def test_it_searches_on_the_fast_trainer_and_confirms_a_winner_for_each_trainer_against_the_stock_baseline():
    found = search(game := SimulatedGame(0), 3600, within=FAST)
    plan, (blocks, _) = found.run()
    assert plan.fast == plan.changes | {"accelerate": True} != plan.changes
    baseline, *others = [run.changes for run in found.history.state.runs]
    assert (baseline, others[0]) == ({}, {"accelerate": True}) and all("accelerate" in one for one in others)
    assert blocks >= 6 and game.clock <= 3600 * 1.1
    assert game.speedup(2).value > 2 * game.speedup(1).value
    assert not search(SimulatedGame(0, effect=0, spread=0), 3600, within=FAST).run()[0].fast


class Hours(SimulatedGame):
    """The median run in the Editor: three hours, with an update every 50 seconds."""

    baseline_seconds, budget, cycle_steps = 10_800, 32_400, 10_240


def within_five_runs(game, within=ADAPTIVE):
    """Returns the plan, the lower bound of the best gain that it claims or else 0, and each improvement's time."""
    limit, improvements = 5 * game.baseline_seconds, []
    found = search(game, limit, within=within)
    found.on_improvement = lambda stock, best: improvements.append((game.clock, stock, best))
    try:
        plan = found.run()[0]
    except TooShortError:
        plan = None
    assert game.clock <= 1.07 * limit
    bounds = [game.speedup(side).low for side in (1, 2) if len(game.confirmed[side]) >= 4]
    return plan, max([low for low in bounds if low > 1], default=0), improvements


def test_in_five_runs_time_it_has_a_usable_result_in_a_quarter_of_an_hour_and_confirms_the_adaptive_learner():
    game = Hours(0, spread=0.5)
    game.adaptive_gain = 30
    plan, bound, improvements = within_five_runs(game)
    assert [best for at, _, best in improvements if at < 900][-1] == {"accelerate": True, "areas": 4}
    assert not any({"accelerate", "adaptive"} & stock.keys() for _, stock, _ in improvements)
    assert plan.fast["adaptive"] and improvements[-1][2] == plan.fast and bound > 4


def test_a_gain_that_is_too_small_for_the_time_is_confirmed_as_a_rate():
    class OnlyTheTrainerGains(Hours):
        def rate(self, changes):
            return 280 if "accelerate" in changes else 200

    plan, bound, _ = within_five_runs(OnlyTheTrainerGains(0, effect=0, spread=0.3))
    assert (plan.ignores_goal, plan.fast, plan.changes) == (True, {"accelerate": True}, {})
    assert 1.3 < bound < 1.45


@pytest.mark.parametrize("searches", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_in_five_runs_time_it_seldom_claims_a_gain_where_nothing_differs(searches):
    results = [within_five_runs(Hours(seed, effect=0)) for seed in range(searches)]
    claims = sum(bound > 0 for _, bound, _ in results)
    print(f"{claims} claims and {sum(bool(plan) for plan, *_ in results)} confirmations in {searches} searches")
    assert claims <= 0.05 * searches


@pytest.mark.slow
@pytest.mark.parametrize(("gain", "share"), [(4, 0), (10, 0.5), (30, 0.9)])
def test_how_often_five_runs_time_confirms_a_bound_of_two(gain, share):
    games = [Hours(seed, effect=0) for seed in range(100)]
    for game in games:
        game.adaptive_gain = gain
    bounds = np.array([within_five_runs(game, dataclasses.replace(SMALL, can_adapt=True))[1] for game in games])
    print(f"A true gain of {gain}: confirmed in {(bounds > 0).mean():.0%}, at 2 or more in {(bounds >= 2).mean():.0%}")
    assert (bounds >= 2).mean() >= share and (bounds > gain).mean() <= 0.05


def test_a_stuck_run_of_the_baseline_costs_one_budget_and_the_gain_still_gets_a_lower_bound():
    class Stuck(SimulatedGame):
        def run(self, changes, seed, cap):
            if changes or seed < confirmation.FIRST_SEED or self.confirmed[0]:
                return super().run(changes, seed, cap)
            self.clock += cap
            return TrialResult(outcome="budget", seconds=cap)

    _, seeds = search(game := Stuck(0, spread=0), 2700).run()
    assert 6 <= seeds.baseline == seeds.challengers and game.clock <= 2700 * 1.1
    assert game.speedup().low > 1


def test_a_short_time_goes_to_few_whole_runs_of_the_baseline():
    plan, seeds = search(game := SimulatedGame(0, spread=0), 1600).run()
    assert 4 == plan.least_blocks <= seeds.baseline < 7
    assert not game.speedup().is_open and game.clock <= 1600 * 1.1


def test_a_stopped_run_is_never_a_failure():
    found = search(SimulatedGame(1), 3600)
    found.run()
    outcomes = [run.result.outcome for run in found.history.state.runs]
    assert outcomes.count("stopped") > 10 and "failed" not in outcomes
    assert all(trial.state.name in ("COMPLETE", "RUNNING") for trial in found.history.study.trials)


def test_a_candidate_whose_model_collapses_never_leads():
    found = search(SimulatedGame(2, collapses=lambda changes: changes.get("areas", 1) > 4), 3600)
    winner = found.run()[0].changes
    assert winner and winner.get("areas", 1) <= 4
    assert found.history.state.rejected


@pytest.mark.parametrize("dies_at", [20, 200, 900, 2300])
def test_after_a_kill_it_goes_on_and_repeats_no_run(dies_at):
    study, game = optuna.create_study(sampler=race.sampler(0)), SimulatedGame(3)
    game.dies_at = dies_at
    with pytest.raises(KeyboardInterrupt):
        (first := search(game, 3600, study)).run()
    game.dies_at = math.inf
    second = search(game, 3600, study)
    assert second.history.state.runs == first.history.state.runs
    plan, seeds = second.run()
    assert second.history.state.runs[: len(first.history.state.runs)] == first.history.state.runs
    assert game.clock <= 3600 * 1.1 and game.speedup().verdict == "faster"
    ended = game.clock
    assert search(game, 3600, study).run() == (plan, seeds)
    assert game.clock == ended
    game.confirmed = [[], [], []]
    longer, _ = search(game, 9000, study).run()
    assert not set(confirmation.seeds(longer, 12)) & set(confirmation.seeds(plan, 12))


def test_with_no_winner_the_baseline_gets_the_time_that_is_left_and_never_too_little_to_start():
    class Costly(SimulatedGame):
        def typical(self, changes):
            return 100

        def evaluate(self, runs, evaluation):
            self.clock += 150
            return [1.0] * 10

    plan, _ = search(Costly(0, effect=0, spread=0), 2000, within=SearchSpace({}, {}, {})).run()
    assert not plan.changes
    assert plan.seconds is None or plan.seconds > 200


def test_with_a_goal_more_agents_must_pay_for_themselves_to_make_the_shortlist():
    found = search(SimulatedGame(0, spread=0), 3600)  # 4, 16 and 64 areas have 3.25, 3.81 and 3.95 times the rate
    found.run()
    assert found.history.state.shortlist == [{"areas": 4}, {}]


def test_too_little_time_is_found_after_one_short_run_with_a_time_that_would_do():
    with pytest.raises(TooShortError) as error:
        search(game := SimulatedGame(0), 60).run()
    shortage = error.value.shortage
    assert (shortage.code, shortage.baseline_seconds) == ("time-too-short", 400) and game.clock < 10
    assert search(SimulatedGame(0), shortage.enough_time, within=SMALL).run()[1].baseline >= 4


@pytest.mark.parametrize("limit", [200, 400, 800, 1600])
def test_a_short_search_keeps_its_time(limit):
    for seed in range(3):
        game = SimulatedGame(seed)
        try:
            search(game, limit, within=FAST if seed else SPACE).run()
        except TooShortError as error:
            assert error.shortage.enough_time >= 2 * limit
        assert game.clock <= 1.1 * limit


def test_a_whole_search_ends_in_importances():
    found = search(SimulatedGame(0), 3600)
    found.run()
    assert sum(outputs.importances(found.history.study).values()) == pytest.approx(1)


def test_a_search_is_read_back_from_optunas_own_storage(tmp_path):
    first = search(SimulatedGame(0, spread=0), 1600, storage.open_study(tmp_path, "search"), SMALL)
    result = first.run()
    second = search(first.history.runner, 1600, storage.open_study(tmp_path, "search"), SMALL)
    assert second.history.state.runs == first.history.state.runs and second.run() == result
