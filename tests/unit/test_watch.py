"""`watch`: reading files while they grow, and judging a curve that has not ended."""

import random
import signal
import time

import numpy as np
import pytest

from linux_support import store_runs
from mlagents_bench.analysis.live import assess
from mlagents_bench.collect.watched import WatchedCurve
from mlagents_bench.contract import ELO_TAG, REWARD_TAG, Goal
from mlagents_bench.importing.following import Follower
from mlagents_bench.store import events
from mlagents_bench.store.series import Series
from support import cli, finish, portable_cli, rollerball, start, wait_for, write, write_events

FILE = "events.out.tfevents.1.host"


def summaries(rewards, first=1, tag=REWARD_TAG):
    """A summary every 1,000 steps and 10 seconds."""
    tags = lambda reward: ((tag, reward), ("Policy/Entropy", 1), ("Losses/Policy Loss", 0.1))  # noqa: E731
    return [
        (name, 1000 * n, 10.0 * (n - first + 1), value)
        for n, reward in enumerate(rewards, first)
        for name, value in tags(reward)
    ]


def watched(rewards, **more):
    tags, *columns = zip(*summaries(rewards), strict=True)
    return WatchedCurve("run", "Game", Series(list(tags), *map(np.array, columns)), last_written=0, **more)


def noisy(levels, noise=0.02, seed=0):
    return np.asarray(levels, float) + np.random.default_rng(seed).normal(0, noise, len(levels))


RISE = np.linspace(0, 1, 30)


@pytest.mark.parametrize("seed", range(10))
def test_a_file_that_grows_by_any_pieces_reads_as_the_whole_does_and_no_record_twice(tmp_path, monkeypatch, seed):
    whole = write_events(tmp_path / "whole" / FILE, summaries(noisy(RISE))).read_bytes()
    path = write(tmp_path / "results" / "run" / "Game" / FILE, "")
    follower, generator, parsed = Follower(tmp_path / "results"), random.Random(seed), []
    parse = events.Event.FromString
    monkeypatch.setattr(events, "Event", type("", (), {"FromString": lambda data: parsed.append(1) or parse(data)}))
    for end in [*sorted(generator.sample(range(len(whole)), 25)), len(whole)]:
        with path.open("ab") as file:
            file.write(whole[path.stat().st_size : end])
        curves = follower.poll()
        assert not any(curve.damage for curve in curves)
    assert len(parsed) == 1 + 3 * len(RISE)
    np.testing.assert_array_equal(curves[0].scalars.value, events.read(path, "").scalars.value)
    assert follower.poll()[0] is curves[0]


def test_a_resumed_run_is_one_curve_and_a_forced_one_starts_again(tmp_path):
    folder, follower = tmp_path / "run" / "Game", Follower(tmp_path)
    write_events(folder / FILE, summaries(RISE))
    write_events(folder / f"{FILE}2", summaries([1] * 20, first=21), start=9000)
    status = assess(follower.poll()[0])
    assert status.curve.step.tolist() == list(range(1000, 40_001, 1000))
    assert status.seconds == 500
    for path in folder.iterdir():
        path.unlink()
    write_events(folder / FILE, summaries([0, 0]), start=20_000)
    assert assess(follower.poll()[0]).step == 2000


@pytest.mark.parametrize(
    ("levels", "code"),
    [
        (RISE[:3], "too-short"),
        (RISE, "still-learning"),
        ([*RISE, *[1] * 60], "plateau"),
        ([0] * 40, "not-learning"),
        ([0] * 8, "too-short"),
        ([*RISE, *[1] * 20, *[0.1] * 20], "collapsed"),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (300, -500)])
def test_findings(levels, code, scale, shift):
    assert assess(watched(scale * noisy(levels) + shift)).code == code


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_a_steady_rise_is_hardly_ever_called_level_at_any_of_its_summaries(noise):
    said = 0
    for seed in range(10):
        rewards = noisy(np.linspace(0, 1, 100), noise, seed)
        said += any(assess(watched(rewards[:count])).code == "plateau" for count in range(10, 101, 3))
    assert said <= 1


def test_the_rate_and_the_times_left():
    status = assess(watched(RISE, goal=Goal(reward=2), max_steps=90_000))
    assert (status.steps_per_second, status.seconds_to_end, status.reached) == (100, 600, None)
    assert status.seconds_to_goal == pytest.approx(290)
    status = assess(watched(RISE, goal=Goal(reward=0.5), max_steps=90_000, max_seconds=400))
    assert (status.reached.step, status.seconds_to_goal, status.seconds_to_end) == (16_000, None, 100)


def test_a_studys_runs_have_its_names_its_goal_and_their_outcomes(tmp_path):
    store_runs(rollerball(tmp_path, seeds=2, goal={"reward": 1}, budget={"steps": 9000, "seconds": "2h"}))
    curves = Follower(tmp_path / "results").poll()
    assert sorted(curve.run for curve in curves) == ["study: plain, seed 1000", "study: plain, seed 2000"]
    assert {(one.outcome, one.goal.reward, one.max_steps, one.max_seconds) for one in curves} == {
        ("reached", 1, 9000, 7200)
    }


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_once_prints_and_writes_only_the_page_and_names_stay_text(tmp_path):
    rewards = 1200 + 100 * noisy([*RISE, *[1] * 390])
    path = tmp_path / "results" / "<b>[red]" / "Game" / FILE
    write_events(path, summaries(rewards, tag=ELO_TAG) + summaries([0] * 420), start=time.time() - 4200)
    path.write_bytes(path.read_bytes()[:-5])
    before = contents(tmp_path / "results")
    output = portable_cli(tmp_path, "watch", "results", "--once", "--page", "page.html")
    assert "<b>[red] (Game): training" in output
    assert "Levelled off 65 min ago" in output and "the ELO" in output and "100 steps/s" in output
    assert contents(tmp_path / "results") == before
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;[red]" in page and "<polyline" in page and "refresh" not in page
    assert "would be replaced" in cli(tmp_path, "watch", "results", "--page", write(tmp_path / "mine", "x"), status=2)
    assert "does not exist" in cli(tmp_path, "watch", "nothing", "--once", status=2)


def test_large_rewards_are_written_out_in_the_terminal_and_on_the_page(tmp_path):
    rewards = 20_000 + 230_000 * RISE
    write_events(tmp_path / "results" / "run" / "Game" / FILE, summaries(rewards), start=time.time() - 300)
    output = portable_cli(tmp_path, "watch", "results", "--once", "--goal", "1250000", "--page", "page.html")
    assert "20,000 to 250,000" in output and "reward is 250,000." in output and "goal of 1,250,000" in output
    page = (tmp_path / "page.html").read_text()
    assert 'x="79.0" y="12.0" dy="4" text-anchor="end">1,250,000<' in page and "e+0" not in output + page


def test_it_follows_a_run_that_begins_later_until_it_is_stopped(tmp_path):
    (tmp_path / "results").mkdir()
    page = tmp_path / "page.html"
    process = start(tmp_path, "watch", "results", "--page", page)
    wait_for(page.exists)
    write_events(tmp_path / "results" / "run" / "Game" / FILE, summaries(noisy([0] * 40)), start=time.time() - 400)
    assert 'http-equiv="refresh"' in wait_for(lambda: "Not learning" in page.read_text() and page.read_text())
    process.send_signal(signal.SIGTERM)
    assert "Not learning so far" in finish(process, 130)
    assert "no longer updated" in page.read_text()
