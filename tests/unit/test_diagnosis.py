"""What findings.csv says of a run: whether it is learning, and where its time goes."""

import json
import math
import random
import shutil

import numpy as np
import pandas as pd
import pytest

from import_support import START
from linux_support import store_runs
from mlagents_bench.collect import schema, stored
from mlagents_bench.contract import ELO_TAG
from mlagents_bench.report import tables
from support import rollerball, table, write
from trained_runs import SIGMOID, advised, findings, summaries, timers, trained

SHARES = ["game_share", "choosing_share", "update_share", "experience_share"]
STUCK = [-0.93 - 0.015 * 0.5**n for n in range(40)]


def of_run(folder, *arguments, **options):
    trained(folder / "runs" / "run", *arguments, **options)
    return findings(folder)


def test_the_control_has_its_shares_its_goal_and_ranks_only_for_advice(tmp_path):
    found = of_run(tmp_path)
    assert list(table(tmp_path, "findings"))[:5] == ["configuration", "run", "code", "rank", "gain_at_most"]
    assert found.loc["time-use", SHARES].tolist() == pytest.approx([0.6, 0.15, 0.2, 0.05])
    assert found.loc["time-use", ["exchange_ms", "steps_per_exchange"]].tolist() == [12.5, 10]
    assert found.loc["plateau", ["goal", "step", "seconds"]].tolist() == [9.5, 220_000, 550]
    assert found["rank"].dropna().to_dict() == {"accelerate": 1, "build": 2, "stop-earlier": 3, "adaptive": 4}
    assert found.index[found["rank"].isna()].tolist() == ["learnt", "plateau", "time-use"]


def test_a_rise_with_much_scatter_is_a_rise(tmp_path):
    found = of_run(tmp_path, [0.5 * 1.2**n * (0.3, 2.5, 0.8, 0.2, 3.0)[n % 5] for n in range(40)])
    assert found.loc["learnt", "level"] == pytest.approx(238, abs=1) and "not-learning" not in found.index


def test_a_curve_that_barely_moved_has_no_plateau_and_outranks_all_advice_on_speed(tmp_path):
    found = of_run(tmp_path, STUCK, settings={"engine_settings": {"time_scale": 1}}, loop=4400, exchanging=4000)
    assert found.index[0] == "not-learning" and not {"learnt", "plateau", "stop-earlier"} & set(found.index)
    assert advised(found)[:2] == ["fix-learning", "time-scale"]


def test_a_collapse_has_its_peak_and_its_fall(tmp_path):
    found = of_run(tmp_path, [*(min(300, 20 * n - 30) for n in range(26)), *(20 + n % 3 for n in range(14))])
    assert found.loc["collapsed", ["peak", "level", "goal"]].tolist() == pytest.approx([300, 21, 285], abs=5)
    assert advised(found)[0] == "fix-learning"


@pytest.mark.parametrize("goal", [None, 1])
def test_a_run_in_which_no_episode_ended_says_so(tmp_path, goal):
    trained(tmp_path / "runs" / "run", [None] * 40)
    found = findings(tmp_path, goal=goal)
    assert (found.index[0], advised(found)[0], table(tmp_path).loc[0, "outcome"]) == (
        "no-episode",
        "fix-learning",
        "budget",
    )


def test_a_run_that_never_updated_gets_no_advice_on_its_updates(tmp_path):
    spent = {"loop": 160, "exchanging": 25, "choosing": 25, "updating": 0, "preparing": 100, "updates": 0}
    found = of_run(tmp_path, SIGMOID[:1], **spent)
    assert (found.index[0], advised(found)) == ("no-update", ["train-longer"])
    assert table(tmp_path).loc[0, "update_seconds"] == 0


def test_a_resume_that_was_stopped_at_once_does_not_speak_for_the_run(tmp_path):
    run = trained(tmp_path / "runs" / "run")
    summaries(run / "Bot", [], start=START + 5000)
    spent = {"loop": 70, "exchanging": 5, "choosing": 1, "updating": 0, "preparing": 0, "updates": 0}
    write(run / "run_logs" / "timers.json", timers(**spent, start_time_seconds=START + 4990, end_time_seconds=2e9))
    found = findings(tmp_path)
    assert found.index[0] == "learnt" and found.loc["no-timers", "cause"] == "not-of-training"
    assert advised(found) == ["stop-earlier"]


@pytest.mark.parametrize(
    "options",
    [
        {"settings": {"checkpoint_settings": {"initialize_from": "first"}}},
        {"curve": {"first": 100}},
        {"curve": {"Environment/Lesson Number/size": [0] * 5 + [1] * 35}},
    ],
)
def test_a_flat_curve_after_earlier_training_is_no_failure(tmp_path, options):
    found = of_run(tmp_path, STUCK, **options)
    assert found.index[0] == "no-further-gain" and "fix-learning" not in found.index


@pytest.mark.parametrize("goal", [None, 1])
def test_self_play_is_judged_by_its_elo(tmp_path, goal):
    trained(tmp_path / "runs" / "run", STUCK, curve={ELO_TAG: [1200 + 10 * n for n in range(40)]})
    assert findings(tmp_path, goal=goal).loc["learnt", "tag"] == ELO_TAG


def test_one_side_of_a_contest_may_stay_down(tmp_path):
    summaries(trained(tmp_path / "runs" / "run") / "Prey", STUCK)
    found = findings(tmp_path)
    assert found.loc[["learnt", "not-learning"], "behavior"].tolist() == ["Bot", "Prey"]
    assert not {"fix-learning", "stop-earlier"} & set(found.index)


def test_a_run_that_is_still_going_or_was_killed_gets_what_its_event_files_allow(tmp_path):
    summaries(tmp_path / "runs" / "run" / "Bot", gaps=[25] * 30 + [5025] + [25] * 9)
    found = findings(tmp_path)
    assert found.index.tolist() == ["learnt", "plateau", "no-timers", "standstill", "stop-earlier"]
    assert found.loc["no-timers", ["cause", "steps_per_second"]].tolist() == ["not-written", 400]


@pytest.mark.parametrize(
    ("gaps", "spent"),
    [
        ([25] * 10 + [9025] + [25] * 29, {"loop": 10_000, "exchanging": 9500}),
        ([9025] + [25] * 39, {"loop": 10_000, "exchanging": 9500}),
        ([25] * 5 + [3025, 25, 25] * 3 + [25] * 26, {"loop": 10_000, "exchanging": 9500}),
        ([25] * 10 + [9025] + [25] * 29, {}),  # the timers stood still while the machine slept
        ([25] * 10 + [9025] + [25] * 29, {"loop": 10_000, "updating": 9200}),  # it slept during an update
        ([25] * 40, {"loop": 10_000, "exchanging": 9500}),
        ([25] * 40, {"loop": 10_000, "unanswered": 9000}),
        ([25] * 10 + [4025] + [25] * 29, {"loop": 10_000, "exchanging": 9500}),
    ],
)
def test_a_pause_or_an_idle_end_changes_no_figure_and_is_named(tmp_path, gaps, spent):
    plain, found = of_run(tmp_path / "plain"), of_run(tmp_path / "still", gaps=gaps, **spent)
    assert found.loc[["standstill"], "seconds"].sum() == pytest.approx(9000)
    pd.testing.assert_frame_equal(found.drop("standstill"), plain)
    columns = ["seconds", "steps_per_second", *schema.SPLIT, "loop_seconds", "accelerator_gain_at_most"]
    pd.testing.assert_frame_equal(table(tmp_path / "still")[columns], table(tmp_path / "plain")[columns])


def test_the_wait_for_a_time_out_after_play_was_stopped_is_taken_out(tmp_path):
    of_run(tmp_path, gaps=[25] * 40, loop=1060, unanswered=60)
    assert table(tmp_path).loc[0, ["environment_seconds", "loop_seconds"]].tolist() == [600, 1000]


@pytest.mark.parametrize(
    ("gaps", "curve"),
    [
        (([5] * 19 + [400]) * 2, {"losses_every": 20}),  # each update takes as long as 80 summaries
        ([200, 0.1, 0.1, 0.1, 0.1] * 8, {}),  # long trajectories all end at once
        ([500, 0.1, 0.1] + [25] * 37, {}),
    ],
)
def test_long_gaps_that_are_work_are_no_standstill(tmp_path, gaps, curve):
    assert "standstill" not in of_run(tmp_path, gaps=gaps, curve=curve, loop=sum(gaps)).index


def test_a_team_that_rests_while_the_other_trains_has_not_stood_still(tmp_path):
    summaries(tmp_path / "runs" / "run" / "Striker", gaps=[25] * 20 + [1025] + [25] * 19)
    summaries(tmp_path / "runs" / "run" / "Goalie", gaps=[525] + [25] * 39)
    assert "standstill" not in findings(tmp_path).index


def test_a_thread_that_holds_the_game_up_is_not_the_games_time(tmp_path):
    found = of_run(tmp_path, threaded=True, exchanging=200, choosing=50, updating=720)
    assert found.loc["time-use", SHARES].tolist() == pytest.approx([0.2, 0.05, 0.72, 0.03])
    assert (advised(found)[0], table(tmp_path).loc[0, "environment_seconds"]) == ("smaller-updates", 200)


def test_a_rate_that_falls_is_found_and_one_slow_stretch_is_not(tmp_path):
    found = of_run(tmp_path / "a", gaps=[5 * 1.09**n for n in range(40)], loop=1690)
    first, last = found.loc["slowing", ["first_steps_per_second", "last_steps_per_second"]]
    assert 20 < first / last < 29 and "standstill" not in found.index
    assert "slowing" not in of_run(tmp_path / "b", gaps=[25] * 37 + [60] * 3, loop=1105).index


def test_a_study_of_rates_is_not_told_that_its_short_runs_did_not_learn(tmp_path):
    flat = {"curve": [(500 * n, 0.1) for n in range(1, 9)], "outcome": "budget"}
    for name, keys, code in (("rates", {}, "too-short"), ("goal", {"goal": {"reward": 1}}, "not-learning")):
        store_runs(rollerball(tmp_path, name, seeds=1, budget={"steps": 4000}, **keys), lambda _: flat)
        tables.rebuild(tmp_path / "results" / name)
        assert table(tmp_path, "findings", name).loc[0, "code"] == code


@pytest.mark.parametrize(
    ("rewards", "code"),
    [
        ((10, 50, 70), "learnt"),
        ((95, 90, 87), "no-rise-to-goal"),
        ((70, 80, 90), "no-rise-to-goal"),
        ((70,), "no-rise-to-goal"),
        ((66.1, 80, 90), "no-rise-to-goal"),  # an event file rounds 66.1 down
    ],
)
def test_a_run_that_reached_its_goal_has_learnt_only_if_it_began_below_it(tmp_path, rewards, code):
    curve = [(1000 * (index + 1), reward) for index, reward in enumerate(rewards)]
    store_runs(rollerball(tmp_path, seeds=1, goal={"reward": 66.1}), lambda _: {"curve": curve})
    tables.rebuild(tmp_path / "results" / "study")
    assert table(tmp_path, "findings").loc[0, ["code", "start"]].tolist() == [code, float(np.float32(rewards[0]))]


def test_an_import_of_an_earlier_release_opens_whole_and_gets_no_advice_from_a_pause(tmp_path):
    trained(tmp_path / "runs" / "plain")
    trained(tmp_path / "runs" / "idle")
    trained(
        tmp_path / "runs" / "played", settings={"checkpoint_settings": {"inference": True}}, curve={"losses_every": 0}
    )
    findings(tmp_path)
    shutil.rmtree(tmp_path / "runs")
    study = tmp_path / "results" / "study"
    earlier = stored.read_collected_runs(study).loc[:, :"loop_seconds"]
    earlier.loc[earlier["run"] == "idle", ["environment_seconds", "loop_seconds"]] += 9000
    (study / "runs.parquet").write_bytes(stored.parquet(earlier))
    (study / "findings.csv").unlink()
    assert not tables.refresh(tmp_path / "results").lines
    pd.testing.assert_frame_equal(stored.read_collected_runs(study)[list(earlier)], earlier)
    found = table(tmp_path, "findings").groupby("run")["code"].agg(set)
    assert "build" in found["plain"] and found["played"] == {"inference"}
    assert "no-timers" in found["idle"] and "build" not in found["idle"]
    assert [run for run, codes in found.items() if "time-use" in codes] == ["plain"]


def test_self_play_that_learnt_nothing_hears_that_first(tmp_path, corpus):
    found = findings(tmp_path, corpus / "runs" / "soccer-0.30-poca-selfplay")
    assert (found.index[0], found["tag"].iloc[0]) == ("not-learning", ELO_TAG)
    assert advised(found) == ["fix-learning", "smaller-updates", "accelerate"]
    cheaper = found.loc["smaller-updates"]
    assert cheaper[["now", "advised", "gain_at_most"]].tolist() == pytest.approx([3, 1, 2.08], abs=0.01)


def test_a_real_run_that_trained_on_is_told_where_to_stop(tmp_path, corpus):
    found = findings(tmp_path, corpus / "runs" / "rollerball-0.24-resumed")
    assert found.loc["plateau", "goal"] == pytest.approx(0.975, abs=0.01)
    assert found.loc["stop-earlier", ["rank", "advised"]].tolist() == [1, 60_000]


def test_no_value_in_a_timers_file_stops_an_import(tmp_path):
    generator, odd = random.Random(5), [0, -1, 1e-300, 1e9, 1e300, math.nan, None, "x", [], {}, True, "\ud800"]

    def spoil(node):
        for key, value in node.items():
            if generator.random() < 0.06:
                node[key] = generator.choice(odd)
            elif isinstance(value, dict):
                spoil(value)
        return node

    for index in range(120):
        run = trained(tmp_path / "runs" / str(index), SIGMOID[::4])
        whole = timers(threaded=index % 2, start_time_seconds=START, end_time_seconds=START + 1000)
        (run / "run_logs" / "timers.json").write_text(json.dumps(spoil(whole)))
    found = findings(tmp_path)
    assert found["run"].nunique() == 120
    assert found.loc["time-use", SHARES].sum(axis=1).round(6).eq(1).all()
