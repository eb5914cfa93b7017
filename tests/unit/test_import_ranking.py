"""Only like is ranked with like."""

import math

import pandas as pd
import pytest

from import_support import START, events, imported, learning, log, run
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.errors import BadInput
from mlagents_bench.report import section
from support import portable_cli, write, write_events
from trained_runs import SIGMOID, trained

LESSON, GROUP = "Environment/Lesson Number/gap", "Environment/Group Cumulative Reward"
TRAINED = learning(10, range(1, 4), **{REWARD_TAG: lambda _: 1})
BANNER = " Version information:\n  ml-agents: 1.1.0,\n"
THREE_LESSONS = {"environment_parameters": {"gap": {"curriculum": [{}, {}, {}]}}}


def gap(folder):
    run(folder, learning(1, range(1, 3)))
    events(folder / "Bot", learning(1, range(9, 12)), START + 500)


def two_writers(folder):
    run(folder, learning(5))
    events(folder / "Bot", learning(1), START + 10)


UNLIKE = {
    "it started from a trained model": [
        lambda at: run(at, TRAINED, checkpoint_settings={"initialize_from": "plain"}),
        lambda at: run(at, TRAINED, own={"init_path": "results/plain/Bot/checkpoint.pt"}),
        lambda at: write(at.with_suffix(".log"), f"{BANNER}[INFO] Initializing from results/a/Bot.\n{log(TRAINED)}"),
    ],
    "its record starts at step": [
        lambda at: run(at, learning(10, range(901, 904)), checkpoint_settings={"resume": True}),
        lambda at: run(at, learning(10, [901]), checkpoint_settings={"resume": True}),
        lambda at: run(at, learning(1, range(2, 12)), checkpoint_settings={"resume": True}),
        lambda at: events(at / "Bot", learning(10, range(901, 904))),
        lambda at: write(at.with_suffix(".log"), log(learning(10, range(901, 904)))),
    ],
    "its record has a gap from step 2,000 to 9,000": [gap],
    "it was not training": [
        lambda at: run(at, TRAINED, checkpoint_settings={"inference": True}),
        lambda at: run(at, learning(1, **{"Is Training": lambda _: 0})),
        lambda at: write(at.with_suffix(".log"), log(TRAINED, training="Not Training")),
    ],
    "its clock went backwards": [
        lambda at: run(at, [(tag, step, s - 3600 * (step > 4000), v) for tag, step, s, v in learning(10)]),
        lambda at: run(at, [(tag, step, s - 60 * (step > 8000), v) for tag, step, s, v in learning(10)]),
        lambda at: write(
            at.with_suffix(".log"), BANNER + log([(t, n, s - 60 * (n > 8000), v) for t, n, s, v in learning(10)])
        ),
        two_writers,
    ],
    "it has an infinite reward": [
        lambda at: run(at, learning(1, **{REWARD_TAG: lambda n: float("inf") if n == 1 else 0.1})),
        lambda at: write(at.with_suffix(".log"), log(learning(1, **{REWARD_TAG: lambda n: float("inf")}))),
    ],
    "it is of another game (Walker)": [lambda at: run(at, learning(1), "Walker")],
}


@pytest.mark.parametrize(("reason", "make"), [(reason, make) for reason, makers in UNLIKE.items() for make in makers])
def test_an_unlike_run_is_shown_and_flagged_and_neither_leads_nor_is_the_baseline(tmp_path, reason, make):
    make(tmp_path / "runs" / "a-odd")
    run(tmp_path / "runs" / "plain", learning(10))
    run(tmp_path / "runs" / "quick", learning(5))
    for goal in (1, None):
        runs, summary, said = imported(tmp_path, goal=goal)
        assert runs.loc["a-odd", "not_ranked"].startswith(reason)
        assert summary["speedup"].dropna().to_dict() == {"plain": 1, "quick": 2}
        assert f"not ranked: {reason}" in said and "a-odd" not in said.splitlines()[0]
        if "record" in reason or "clock" in reason:
            assert pd.isna(runs.loc["a-odd", "seconds_to_goal"])


def test_an_unlike_repeat_is_left_out_of_its_configuration(tmp_path):
    for name in ("a_1", "a_2", "b_1"):
        run(tmp_path / "runs" / name, learning(10))
    run(tmp_path / "runs" / "b_2", TRAINED, own={"init_path": "x.pt"})
    summary = imported(tmp_path, group="(.)_")[1]
    assert summary.loc["b", ["runs", "not_ranked", "median_seconds", "speedup"]].tolist() == [1, 1, 100, 1]
    assert "1 run not ranked" in summary.loc["b", "reason"]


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
    runs, summary, said = imported(tmp_path)
    assert runs["steps_to_goal"].dropna().to_dict().get("b") == steps
    if not steps:
        assert runs.loc["b", "outcome"] == "budget" and pd.isna(summary.loc["b", "speedup"])
        assert "it met the goal only before its last lesson" in said


def test_lessons_in_a_log(tmp_path):
    lines = log(learning(10, **{REWARD_TAG: lambda _: 1})).splitlines(keepends=True)
    lesson = "[INFO] Parameter 'gap' is in lesson '{}' and has value 'Float: value=1.0'.\n"
    write(
        tmp_path / "runs" / "a.log",
        "".join([BANNER, lesson.format("Easy"), *lines[:3], lesson.format("Hard"), *lines[3:]]),
    )
    runs, _, said = imported(tmp_path)
    assert runs.loc["a", "steps_to_goal"] == 5000 and "which lesson is the last" in said


def test_a_miss_in_an_early_lesson_stays_a_miss_among_its_repeats(tmp_path):
    run(tmp_path / "runs" / "a_1", learning(10, **{LESSON: lambda _: 2}), **THREE_LESSONS)
    run(tmp_path / "runs" / "a_2", learning(10, **{LESSON: lambda _: 0}), **THREE_LESSONS)
    assert imported(tmp_path, group="(.)_")[1].loc["a", ["runs", "reached"]].tolist() == [2, 1]


def test_the_latest_attempt_decides_on_its_own_clock(tmp_path):
    for name, latest in (("given-up", learning(10)[:3]), ("whole", learning(10))):
        run(tmp_path / "runs" / name, learning(5))
        events(tmp_path / "runs" / name / "Bot", latest, START + 1000)
    write(tmp_path / "runs" / "appended.log", log(learning(5)) + log(learning(8)))
    runs, _, said = imported(tmp_path)
    assert runs["seconds_to_goal"].dropna().to_dict() == {"appended": 83, "whole": 100}
    assert runs.loc["given-up", ["outcome", "steps", "seconds"]].tolist() == ["budget", 3000, 30]
    assert f"1 earlier attempt (Bot/events.out.tfevents.{START}.host.1.0)" in runs.loc["given-up", "warnings"]
    assert "only the latest attempt counts" in said
    assert len(pd.read_parquet(tmp_path / "results" / "study" / "scalars.parquet")) == 53


def test_an_earlier_attempts_best_is_a_plain_number(tmp_path):
    run(tmp_path / "runs" / "a", learning(5, **{REWARD_TAG: lambda _: 1204}))
    events(tmp_path / "runs" / "a" / "Bot", learning(10), START + 1000)
    assert "and a best of 1,204;" in imported(tmp_path)[0].loc["a", "warnings"]


def test_a_resume_from_an_older_checkpoint_is_one_attempt_and_watching_it_play_is_none(tmp_path):
    run(tmp_path / "runs" / "a", learning(10, range(1, 7)), checkpoint_settings={"resume": True, "inference": True})
    events(tmp_path / "runs" / "a" / "Bot", learning(10, range(5, 11)), START + 1000)
    events(tmp_path / "runs" / "a" / "Bot", learning(1, range(11, 30)), START + 2000)
    runs, summary, said = imported(tmp_path)
    assert runs.loc["a", ["seconds_to_goal", "steps", "steps_per_second", "best_reward"]].tolist() == [
        120,
        10_000,
        100,
        1,
    ]
    assert summary.loc["a", "speedup"] == 1 and "go back from 6,000 to 5,000" in said and "is inference" in said


def test_a_behavior_that_force_left_behind_decides_nothing(tmp_path):
    run(tmp_path / "runs" / "a", learning(10))
    for name, own, left in (("b", learning(5), learning(1)[:2]), ("c", [], learning(1))):
        run(tmp_path / "runs" / name, own)
        events(tmp_path / "runs" / name / "Old", left, START - 5000)
    _, summary, said = imported(tmp_path)
    assert summary["speedup"].dropna().to_dict() == {"a": 1, "b": 2}
    assert summary.loc["b", "steps_per_second"] == 200 and "Old ended before the other behaviors began" in said


def test_the_baseline_is_the_first_that_has_a_figure_or_the_one_that_is_named(tmp_path):
    for name, scalars in (("aborted", []), ("first", learning(10)), ("second", learning(5))):
        run(tmp_path / "runs" / name, scalars)
    run(tmp_path / "runs" / "walk", learning(1), "Walker")
    assert imported(tmp_path)[1]["speedup"].dropna().to_dict() == {"first": 1, "second": 2}
    assert imported(tmp_path, baseline="walk")[1]["speedup"].dropna().to_dict() == {"walk": 1}
    portable_cli(tmp_path, "import", "runs", "--goal", "1", "--baseline", "second", "--same-game")
    assert pd.read_csv(tmp_path / "results" / "runs" / "summary.csv")["speedup"].dropna().tolist() == [0.5, 1, 5]
    for name, words in (("secnd", "did you mean 'second'"), ("aborted", "since its files hold no scalars")):
        with pytest.raises(BadInput, match=words):
            imported(tmp_path, baseline=name)


def test_a_run_that_does_not_name_its_game_is_ranked_with_a_caution(tmp_path):
    run(tmp_path / "runs" / "a", learning(10))
    write_events(
        tmp_path / "runs" / "sb3" / "e.tfevents.1", [("rollout/ep_rew_mean", *rest) for _, *rest in learning(5)]
    )
    _, summary, said = imported(tmp_path)
    assert summary.loc["sb3", "speedup"] == 2 and "The files of sb3 do not name their game" in said


def test_group_rewards_name_their_tag(tmp_path):
    run(tmp_path / "runs" / "team", learning(10, **{REWARD_TAG: lambda _: 0, GROUP: lambda n: n / 10}))
    assert f"try --tag '{GROUP}'" in imported(tmp_path)[2]
    runs, _, said = imported(tmp_path, tag=GROUP)
    assert runs.loc["team", "seconds_to_goal"] == 100 and "--tag" not in said


def recommended(folder, monkeypatch):
    monkeypatch.setattr(section, "FIGURES", [])
    return section.Section(folder / "results" / "study").leader


@pytest.mark.parametrize(("slope", "seconds"), [(1 / 50, [70, 136]), (1 / 400, [100, math.inf])])
def test_with_no_goal_the_time_to_the_common_reward_leads(tmp_path, monkeypatch, slope, seconds):
    run(tmp_path / "runs" / "learns", learning(10))
    run(tmp_path / "runs" / "steps", learning(4, range(1, 41), **{REWARD_TAG: lambda n: slope * n}))
    _, summary, _ = imported(tmp_path, goal=None)
    assert summary["seconds_to_common_reward"].tolist() == seconds
    assert summary.loc["steps", "speedup"] == 2.5  # the column is still the ratio of rates
    assert recommended(tmp_path, monkeypatch) == "learns"


def test_neither_a_short_run_nor_one_that_never_learnt_sets_the_common_reward_or_leads(tmp_path, monkeypatch):
    curves = {"quick": SIGMOID[8:] + [10] * 8, "slow": SIGMOID, "tried": SIGMOID[:3], "weak": [x / 10 for x in SIGMOID]}
    for name, rewards in (curves | {"given": [50] * 40, "lucky": [50]}).items():
        trained(tmp_path / "runs" / name, rewards, loop=25 * len(rewards))
    runs, summary, _ = imported(tmp_path, goal=None)
    assert set(runs["common_reward"].dropna()) == {9.5}
    seconds = summary["seconds_to_common_reward"].dropna().to_dict()
    assert seconds == {"quick": 350, "slow": 550, "tried": math.inf, "weak": math.inf}
    assert recommended(tmp_path, monkeypatch) == "quick"


@pytest.mark.parametrize("tag", [ELO_TAG, GROUP_TAG])
def test_with_no_goal_the_tag_that_means_progress_is_followed(tmp_path, tag):
    for pace in (5, 10):
        run(tmp_path / "runs" / f"r{pace}", learning(pace, **{tag: lambda n: 1200 + 100 * n}))
    runs, _, said = imported(tmp_path, goal=None)
    assert set(runs["tag"]) == {tag} and set(runs["final_reward"]) == {1}
    assert runs["seconds_to_common_reward"].tolist() == [50, 100] and runs["common_reward"].between(2100, 2200).all()
    assert ("only roughly" in said) == (tag == ELO_TAG)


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
def test_nothing_is_recommended_on_rate_alone_or_where_all_missed(tmp_path, monkeypatch, tags, goal):
    for pace in (5, 10):
        run(tmp_path / "runs" / f"r{pace}", learning(pace, **tags))
    assert ("none is recommended" if goal is None else "No configuration reached") in imported(tmp_path, goal=goal)[2]
    assert recommended(tmp_path, monkeypatch) is None


def test_the_corpus_recommends_the_run_that_learns_faster(tmp_path, monkeypatch, corpus):
    _, summary, said = imported(tmp_path, *corpus.glob("runs/rollerball-0.28-*"), goal=None)
    assert summary["seconds_to_common_reward"].round().tolist() == [113, 456]
    assert recommended(tmp_path, monkeypatch) == "rollerball-0.28-ppo" and "did not learn the fastest" in said
