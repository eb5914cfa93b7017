"""Which imported runs are comparable, and so ranked with each other."""

import math

import pandas as pd
import pytest

from import_support import START, events, imported, learning, log, run
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.collect.schema import LEFT_BEHIND
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.errors import BadInput
from support import portable_cli, write, write_events
from trained_runs import SIGMOID, trained

LESSON = "Environment/Lesson Number/gap"
TRAINED = learning(10, range(1, 4), **{REWARD_TAG: lambda _: 1})
BANNER = " Version information:\n  ml-agents: 1.1.0,\n"
THREE_LESSONS = {"environment_parameters": {"gap": {"curriculum": [{}, {}, {}]}}}


def recommended(folder):
    return StudyAnalysis.load(folder / "results" / "study").summary.recommended


def gap(folder):
    run(folder, learning(1, range(1, 3)))
    events(folder / "Bot", learning(1, range(9, 12)), START + 500)


def two_writers(folder):
    run(folder, learning(5))
    events(folder / "Bot", learning(1), START + 10)


# The keys are a code of `record_flags`, or None, and a word of the reason in `not_ranked`.
NOT_COMPARABLE = {
    ("warm-start", "trained model"): [
        lambda at: run(at, TRAINED, checkpoint_settings={"initialize_from": "plain"}),
        lambda at: run(at, TRAINED, own={"init_path": "results/plain/Bot/checkpoint.pt"}),
        lambda at: write(at.with_suffix(".log"), f"{BANNER}[INFO] Initializing from results/a/Bot.\n{log(TRAINED)}"),
    ],
    ("incomplete", "starts at step"): [
        lambda at: run(at, learning(10, range(901, 904)), checkpoint_settings={"resume": True}),
        lambda at: run(at, learning(10, [901]), checkpoint_settings={"resume": True}),
        lambda at: run(at, learning(1, range(2, 12)), checkpoint_settings={"resume": True}),
        lambda at: events(at / "Bot", learning(10, range(901, 904))),
        lambda at: write(at.with_suffix(".log"), log(learning(10, range(901, 904)))),
    ],
    ("incomplete", "2,000 to 9,000"): [gap],
    ("inference", "not training"): [
        lambda at: run(at, TRAINED, checkpoint_settings={"inference": True}),
        lambda at: run(at, learning(1, **{"Is Training": lambda _: 0})),
        lambda at: write(at.with_suffix(".log"), log(TRAINED, training="Not Training")),
    ],
    ("broken-clock", "clock"): [
        lambda at: run(at, [(tag, step, s - 3600 * (step > 4000), v) for tag, step, s, v in learning(10)]),
        lambda at: run(at, [(tag, step, s - 60 * (step > 8000), v) for tag, step, s, v in learning(10)]),
        lambda at: write(
            at.with_suffix(".log"), BANNER + log([(t, n, s - 60 * (n > 8000), v) for t, n, s, v in learning(10)])
        ),
        two_writers,
    ],
    (None, "infinite"): [
        lambda at: run(at, learning(1, **{REWARD_TAG: lambda n: float("inf") if n == 1 else 0.1})),
        lambda at: write(at.with_suffix(".log"), log(learning(1, **{REWARD_TAG: lambda n: float("inf")}))),
    ],
    (None, "Walker"): [lambda at: run(at, learning(1), "Walker")],
}


@pytest.mark.parametrize(
    ("flag", "reason", "make"), [(*key, make) for key, makers in NOT_COMPARABLE.items() for make in makers]
)
def test_a_run_that_is_not_comparable_is_flagged_and_neither_leads_nor_is_the_baseline(tmp_path, flag, reason, make):
    make(tmp_path / "runs" / "a-odd")
    run(tmp_path / "runs" / "plain", learning(10))
    run(tmp_path / "runs" / "quick", learning(5))
    for goal in (1, None):
        runs, summary, _ = imported(tmp_path, goal=goal)
        assert reason in runs.loc["a-odd", "not_ranked"]
        assert runs["record_flags"].dropna().to_dict() == ({"a-odd": flag} if flag else {})
        assert summary["speedup"].dropna().to_dict() == {"plain": 1, "quick": 2}
        assert summary["not_ranked"].to_dict() == {"a-odd": 1, "plain": 0, "quick": 0}
        assert recommended(tmp_path) == "quick"
        if flag in ("incomplete", "broken-clock"):
            assert pd.isna(runs.loc["a-odd", "seconds_to_goal"])


def test_a_repeat_that_is_not_comparable_is_left_out_of_its_configuration(tmp_path):
    for name in ("a_1", "a_2", "b_1"):
        run(tmp_path / "runs" / name, learning(10))
    run(tmp_path / "runs" / "b_2", TRAINED, own={"init_path": "x.pt"})
    summary = imported(tmp_path, group="(.)_")[1]
    assert summary.loc["b", ["runs", "not_ranked", "median_seconds", "speedup"]].tolist() == [1, 1, 100, 1]


@pytest.mark.parametrize(
    ("lesson", "settings", "steps"),
    [
        (lambda n: min(n - 1, 2), {}, 4000),
        (lambda n: min(n - 1, 2), THREE_LESSONS, 4000),
        (lambda n: min(n - 1, 1), THREE_LESSONS, None),
        (lambda n: 0, {"environment_parameters": {"gap": {"curriculum": [{}]}}}, 1000),
    ],
)
def test_only_summaries_wholly_in_the_last_lesson_count(tmp_path, lesson, settings, steps):
    run(tmp_path / "runs" / "a", learning(10))
    run(tmp_path / "runs" / "b", learning(10, **{REWARD_TAG: lambda _: 1, LESSON: lesson}), **settings)
    runs, summary, _ = imported(tmp_path)
    assert runs["steps_to_goal"].dropna().to_dict().get("b") == steps
    if not steps:
        assert runs.loc["b", "outcome"] == "budget" and pd.isna(summary.loc["b", "speedup"])
        assert "last lesson" in runs.loc["b", "not_ranked"]


def test_lessons_in_a_log(tmp_path):
    lines = log(learning(10, **{REWARD_TAG: lambda _: 1})).splitlines(keepends=True)
    lesson = "[INFO] Parameter 'gap' is in lesson '{}' and has value 'Float: value=1.0'.\n"
    write(
        tmp_path / "runs" / "a.log",
        "".join([BANNER, lesson.format("Easy"), *lines[:3], lesson.format("Hard"), *lines[3:]]),
    )
    runs, _, _ = imported(tmp_path)
    assert runs.loc["a", ["steps_to_goal", "counts_from_step"]].tolist() == [5000, 4001]
    assert "curriculum" in runs.loc["a", "warnings"]


def test_a_miss_in_an_early_lesson_stays_a_miss_among_its_repeats(tmp_path):
    run(tmp_path / "runs" / "a_1", learning(10, **{LESSON: lambda _: 2}), **THREE_LESSONS)
    run(tmp_path / "runs" / "a_2", learning(10, **{LESSON: lambda _: 0}), **THREE_LESSONS)
    assert imported(tmp_path, group="(.)_")[1].loc["a", ["runs", "reached"]].tolist() == [2, 1]


def test_the_latest_attempt_decides_on_its_own_clock(tmp_path):
    for name, latest in (("given-up", learning(10)[:3]), ("whole", learning(10))):
        run(tmp_path / "runs" / name, learning(5))
        events(tmp_path / "runs" / name / "Bot", latest, START + 1000)
    write(tmp_path / "runs" / "appended.log", log(learning(5)) + log(learning(8)))
    runs, _, _ = imported(tmp_path)
    assert runs["seconds_to_goal"].dropna().to_dict() == {"appended": 83, "whole": 100}
    assert runs.loc["given-up", ["outcome", "steps", "seconds"]].tolist() == ["budget", 3000, 30]
    assert f"1 earlier attempt (Bot/events.out.tfevents.{START}.host.1.0)" in runs.loc["given-up", "warnings"]
    assert len(pd.read_parquet(tmp_path / "results" / "study" / "scalars.parquet")) == 53


def test_an_earlier_attempts_best_is_a_plain_number(tmp_path):
    run(tmp_path / "runs" / "a", learning(5, **{REWARD_TAG: lambda _: 1204}))
    events(tmp_path / "runs" / "a" / "Bot", learning(10), START + 1000)
    assert "and a best of 1,204;" in imported(tmp_path)[0].loc["a", "warnings"]


def test_a_resume_from_an_older_checkpoint_is_one_attempt_and_watching_it_play_is_none(tmp_path):
    run(tmp_path / "runs" / "a", learning(10, range(1, 7)), checkpoint_settings={"resume": True, "inference": True})
    events(tmp_path / "runs" / "a" / "Bot", learning(10, range(5, 11)), START + 1000)
    events(tmp_path / "runs" / "a" / "Bot", learning(1, range(11, 30)), START + 2000)
    runs, summary, _ = imported(tmp_path)
    row = runs.loc["a"]
    assert row[["seconds_to_goal", "steps", "steps_per_second", "best_reward"]].tolist() == [120, 10_000, 100, 1]
    assert summary.loc["a", "speedup"] == 1
    assert "6,000 to 5,000" in row["warnings"] and "inference" in row["warnings"]


def test_a_behavior_that_force_left_behind_decides_nothing(tmp_path):
    run(tmp_path / "runs" / "a", learning(10))
    for name, own, left in (("b", learning(5), learning(1)[:2]), ("c", [], learning(1))):
        run(tmp_path / "runs" / name, own)
        events(tmp_path / "runs" / name / "Old", left, START - 5000)
    runs, summary, _ = imported(tmp_path)
    assert summary["speedup"].dropna().to_dict() == {"a": 1, "b": 2}
    assert summary.loc["b", "steps_per_second"] == 200
    assert runs.loc[runs["behavior"] == "Old", "not_ranked"].tolist() == [LEFT_BEHIND] * 2


def test_the_baseline_is_the_first_that_has_a_figure_or_the_one_that_is_named(tmp_path):
    for name, scalars in (("aborted", []), ("first", learning(10)), ("second", learning(5))):
        run(tmp_path / "runs" / name, scalars)
    run(tmp_path / "runs" / "walk", learning(1), "Walker")
    assert imported(tmp_path)[1]["speedup"].dropna().to_dict() == {"first": 1, "second": 2}
    assert imported(tmp_path, baseline="walk")[1]["speedup"].dropna().to_dict() == {"walk": 1}
    portable_cli(tmp_path, "import", "runs", "--goal", "1", "--baseline", "second", "--same-game")
    assert pd.read_csv(tmp_path / "results" / "runs" / "summary.csv")["speedup"].dropna().tolist() == [0.5, 1, 5]
    for name, words in (("secnd", "--baseline.*'second'"), ("aborted", "--baseline.*aborted")):
        with pytest.raises(BadInput, match=f"(?s){words}"):
            imported(tmp_path, baseline=name)


def test_a_run_that_does_not_name_its_game_is_ranked_with_a_caution(tmp_path):
    run(tmp_path / "runs" / "a", learning(10))
    write_events(
        tmp_path / "runs" / "sb3" / "e.tfevents.1", [("rollout/ep_rew_mean", *rest) for _, *rest in learning(5)]
    )
    _, summary, notes = imported(tmp_path)
    assert summary.loc["sb3", "speedup"] == 2
    assert "sb3" in notes and "sb3" not in imported(tmp_path, same_game=True)[2]


def test_group_rewards_name_their_tag(tmp_path):
    run(tmp_path / "runs" / "team", learning(10, **{REWARD_TAG: lambda _: 0, GROUP_TAG: lambda n: n / 10}))
    assert f"--tag '{GROUP_TAG}'" in imported(tmp_path)[0].loc["team", "warnings"]
    runs, _, _ = imported(tmp_path, tag=GROUP_TAG)
    assert runs.loc["team", "seconds_to_goal"] == 100 and runs["warnings"].isna().all()


@pytest.mark.parametrize(("slope", "seconds"), [(1 / 50, [70, 136]), (1 / 400, [100, math.inf])])
def test_with_no_goal_the_time_to_the_common_reward_leads(tmp_path, slope, seconds):
    run(tmp_path / "runs" / "learns", learning(10))
    run(tmp_path / "runs" / "steps", learning(4, range(1, 41), **{REWARD_TAG: lambda n: slope * n}))
    _, summary, _ = imported(tmp_path, goal=None)
    assert summary["seconds_to_common_reward"].tolist() == seconds
    assert summary.loc["steps", "speedup"] == 2.5  # the column is still the ratio of rates
    assert recommended(tmp_path) == "learns"


def test_neither_a_short_run_nor_one_that_never_learnt_sets_the_common_reward_or_leads(tmp_path):
    curves = {"quick": SIGMOID[8:] + [10] * 8, "slow": SIGMOID, "tried": SIGMOID[:3], "weak": [x / 10 for x in SIGMOID]}
    for name, rewards in (curves | {"given": [50] * 40, "lucky": [50]}).items():
        trained(tmp_path / "runs" / name, rewards, loop=25 * len(rewards))
    runs, summary, _ = imported(tmp_path, goal=None)
    assert set(runs["common_reward"].dropna()) == {9.5}
    seconds = summary["seconds_to_common_reward"].dropna().to_dict()
    assert seconds == {"quick": 350, "slow": 550, "tried": math.inf, "weak": math.inf}
    assert recommended(tmp_path) == "quick"


@pytest.mark.parametrize("tag", [ELO_TAG, GROUP_TAG])
def test_with_no_goal_the_tag_that_means_progress_is_followed(tmp_path, tag):
    for pace in (5, 10):
        run(tmp_path / "runs" / f"r{pace}", learning(pace, **{tag: lambda n: 1200 + 100 * n}))
    runs, _, _ = imported(tmp_path, goal=None)
    assert set(runs["tag"]) == {tag} and set(runs["final_reward"]) == {1}
    assert runs["seconds_to_common_reward"].tolist() == [50, 100] and runs["common_reward"].between(2100, 2200).all()


def test_an_import_under_a_name_in_use_keeps_the_runs_that_it_would_lose(tmp_path):
    def earlier_runs():
        return [pd.read_csv(path)["run"].tolist() for path in sorted(tmp_path.glob("results/study/earlier/*/runs.csv"))]

    run(tmp_path / "one" / "first", learning(10, range(1, 6)))
    imported(tmp_path, tmp_path / "one")
    run(tmp_path / "one" / "first", learning(10))  # it has trained on
    run(tmp_path / "one" / "second", learning(10))
    imported(tmp_path, tmp_path / "one")
    assert not earlier_runs()
    run(tmp_path / "other" / "first", learning(5))
    assert imported(tmp_path, tmp_path / "other")[0]["seconds"].tolist() == [50]
    assert earlier_runs() == [["first", "second"]]


@pytest.mark.parametrize(("tags", "goal"), [({REWARD_TAG: lambda _: 0}, None), ({}, 5)])
def test_nothing_is_recommended_on_rate_alone_or_where_all_missed(tmp_path, tags, goal):
    for pace in (5, 10):
        run(tmp_path / "runs" / f"r{pace}", learning(pace, **tags))
    summary = imported(tmp_path, goal=goal)[1]
    assert summary["steps_per_second"].tolist() == [200, 100]
    assert recommended(tmp_path) is None


def test_the_corpus_recommends_the_run_that_learns_faster(tmp_path, corpus):
    _, summary, _ = imported(tmp_path, *corpus.glob("runs/rollerball-0.28-*"), goal=None)
    assert summary["seconds_to_common_reward"].round().tolist() == [113, 456]
    assert recommended(tmp_path) == "rollerball-0.28-ppo"
    assert summary["steps_per_second"].idxmax() != "rollerball-0.28-ppo"
