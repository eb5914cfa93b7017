"""The parts of the harness that need no trainer: the goal, the budget, the rate and the kernel's counters."""

import json
import socket

import pytest

from harness import monitor
from harness.contract import NO_EPISODE, REWARD_TAG, STUCK, Budget, Goal, GoalRule, as_json
from harness.system import accounting
from harness.system.ports import free_ports
from mlagents_bench.system import host, locks
from support import write


@pytest.mark.parametrize(
    ("rewards", "hold", "step"),
    [
        ([0.5, 19 / 20, 1], 1, 2),
        ([0.949999988079071], 1, 1),  # 0.95 as float32
        ([0.9499], 1, None),
        ([1, 0, 1, 1, 0], 2, 3),
        ([1, None, 1], 2, 1),
        ([0, 1], 2, None),
    ],
)
def test_goal(rewards, hold, step):
    goal = GoalRule(Goal(reward=0.95, hold=hold))
    for number, reward in enumerate(rewards, 1):
        goal.observe(number, number, {} if reward is None else {REWARD_TAG: reward})
    assert (goal.crossing and goal.crossing.step) == step


def test_goal_counts_only_summaries_wholly_in_the_last_lesson():
    goal = GoalRule(Goal(reward=0.95, lessons={"gap": 1}))
    for number, lesson in enumerate([0, 0, 1, 1], 1):
        goal.observe(number, number, {REWARD_TAG: 1, "Environment/Lesson Number/gap": lesson})
    assert goal.crossing.step == 4


@pytest.fixture
def monitored(monkeypatch):
    """Yields a function that makes a monitor, its fake clock, and a function that reads the messages that it sent."""
    ours, theirs = socket.socketpair()
    ours.send(b".")  # the supervisor's reply to `stop`
    now = [0.0]
    monkeypatch.setattr(monitor.time, "time", lambda: now[0])

    def make(**spec):
        return monitor.RunMonitor(as_json(spec), theirs, "{}.onnx")

    def messages():
        return [json.loads(line) for line in ours.recv(9999).splitlines()]

    with ours, theirs:
        yield make, now, messages


def test_the_rate_spans_whole_cycles_after_warm_up(monitored):
    make, now, messages = monitored
    run = make(budget=Budget(steps=450))
    for now[0], step in ((10, 100), (11, 200), (12, 300), (14, 400)):
        run.updated("A", step)
        assert run.should_continue({"A": step}, 1)
    now[0] = 30
    assert not run.should_continue({"A": 455}, 1)
    assert messages()[-1]["behaviors"] == {
        "A": {"steps": 455, "steps_per_second": 75, "cycles": 3, "episodes": 0, "model": "A.onnx"}
    }


def test_episodes_end_a_run_and_a_long_wait_for_one_is_warned_of(monitored):
    make, now, messages = monitored
    run = make(budget=Budget(episodes=2))
    run.episode_ended("A")
    for now[0], step, warnings in ((1, 100, 0), (2, 10_099, 0), (3, 10_100, 1)):
        assert run.should_continue({"A": step}, agents=2)
        assert len(messages()[-1]["warnings"]) == warnings
    run.episode_ended("A")
    assert not run.should_continue({"A": 10_200}, agents=2)
    stop = messages()[-1]
    assert (stop["outcome"], stop["behaviors"]["A"]["episodes"]) == ("budget", 2)


@pytest.mark.parametrize(
    ("ends_at", "expected"),
    [(None, NO_EPISODE.format(5100)), (100, STUCK.format(5000)), (6000, STUCK.format(5100))],
    ids=["never", "early", "late"],
)
def test_a_long_wait_is_blamed_on_the_environment_only_if_no_episode_ever_ended(monitored, ends_at, expected):
    make, now, messages = monitored
    run = make(budget=Budget(steps=6000))
    for now[0], step in enumerate((100, 5100, 6000)):
        if step == ends_at:
            run.episode_ended("A")
        run.should_continue({"A": step}, agents=1)
    assert messages()[-1]["warnings"] == [expected]


def test_a_goal_met_after_the_budget_is_a_miss(monitored):
    make, now, messages = monitored
    run = make(budget=Budget(seconds=5), goal=Goal(reward=0.95))
    now[0] = 6
    run.summary("A", 1000, {REWARD_TAG: 1})
    assert not run.should_continue({"A": 1000}, 1)
    assert messages()[-1]["outcome"] == "budget"


@pytest.mark.parametrize(
    ("step", "seconds", "reward", "outcome"),
    [(0, 5, 0, "stopped"), (60, 1, 0, "stopped"), (60, 5, 1, "reached"), (100, 5, 0, "budget")],
)
def test_a_cap_stops_only_a_run_that_has_no_other_outcome(monitored, step, seconds, reward, outcome):
    make, now, messages = monitored
    run = make(budget=Budget(steps=100), cap=Budget(steps=60, seconds=5), goal=Goal(reward=1))
    assert run.should_continue({"A": 0}, 1)
    now[0] = seconds
    run.summary("A", step, {REWARD_TAG: reward})
    assert not run.should_continue({"A": step}, 1)
    assert [message.get("outcome") for message in messages() if message["event"] != "progress"] == [outcome]


def test_a_tag_that_never_appears_is_a_failure_and_no_miss(monitored):
    make, now, messages = monitored
    run = make(budget=Budget(steps=10), goal=Goal(reward=0.95, tag="ELO"))
    now[0] = 1
    run.summary("A", 10, {"Self-play/ELO": 1200})
    run.should_continue({"A": 10}, 1)
    assert "Self-play/ELO" in next(message["error"] for message in messages() if message["event"] == "error")


def test_throttling_on_cgroup_v1_and_v2(tmp_path):
    write(tmp_path / "cpu" / "cpu.stat", "nr_periods 9\nthrottled_time 2500000000\n")
    assert accounting.throttled_seconds("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n", tmp_path) == 2.5
    write(tmp_path / "user.slice" / "cpu.stat", "usage_usec 7\nthrottled_usec 1500000\n")
    assert accounting.throttled_seconds("0::/user.slice/session\n", tmp_path) == 1.5
    assert accounting.throttled_seconds("0::/\n", tmp_path) == 0


def test_topology_follows_siblings_and_the_allowed_cpus(tmp_path):
    for cpu, (siblings, speed) in enumerate([("0", 3), ("1,3", 5), ("2,4", 5), ("1,3", 5), ("2,4", 5)]):
        write(tmp_path / f"cpu{cpu}" / "topology" / "thread_siblings_list", f"{siblings}\n")
        write(tmp_path / f"cpu{cpu}" / "cpufreq" / "cpuinfo_max_freq", f"{speed}\n")
    cores = host.read_cores({0, 1, 3, 4}, tmp_path)
    assert [(core.number, core.threads) for core in cores] == [(1, (1, 3)), (2, (4,)), (0, (0,))]
    assert host.is_mixed(cores)
    assert not host.is_mixed(host.read_cores({1, 2, 3, 4}, tmp_path))
    assert host.parse_cpu_list("0-2,8\n") == [0, 1, 2, 8]


def test_two_leases_never_hold_one_core(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "SYS_CPUS", tmp_path)
    monkeypatch.setattr(host, "cores", lambda: [host.Core(n, (n,)) for n in range(3)])
    for number in range(3):
        (tmp_path / f"cpu{number}").mkdir()
    with locks.lease_cores(1) as first, locks.lease_cores(2) as second:
        assert [[core.number for core in lease.values()] for lease in (first, second)] == [[0], [1, 2]]


def test_ports_are_a_jobs_own_before_anything_listens_on_them():
    with free_ports(1) as one, free_ports(9) as nine, free_ports(1) as other, free_ports(256) as most:
        taken = [one, *range(nine, nine + 9), other, *range(most, most + 256)]
        assert len(set(taken)) == 267
    with free_ports(1) as again:
        assert again == one
        listener = socket.create_server(("127.0.0.1", again))
    with listener, free_ports(1) as beside:
        assert beside != again
