"""Who holds the cores. The cores are folders of the test's own, so that no real command waits for them."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from mlagents_bench.commands import doctor
from mlagents_bench.system import holders, host, locks

# Holds the cores until its input closes. Its clock stands at a time that is not its start.
HOLDER = """
import os, sys, time
from pathlib import Path
from mlagents_bench.system import holders, host, locks
host.SYS_CPUS, host.cores = Path(sys.argv[1]), lambda: [host.Core(n, (n,)) for n in range(2)]
time.time = lambda: float(sys.argv[3])
if "nobody" in sys.argv:
    os.setuid(65534)
with locks.lease_cores(None) if sys.argv[2] == "train" else locks.no_timed_run():
    print("held", flush=True)
    sys.stdin.read()
"""
USER = psutil.Process().username()


def names(said, *parts):
    """Tells whether a message names all of these, in this order."""
    return re.search(".*".join(rf"\b{re.escape(str(part))}\b" for part in parts), said)


@pytest.fixture
def hold(monkeypatch):
    """Returns a function that starts a stage, which took the cores seven minutes ago if they were free."""
    since, started = int(time.time()) - 420, []
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:  # /proc/locks names an overlay's files by another device
        Path(name).chmod(0o755)
        for number in range(2):
            Path(name, f"cpu{number}").mkdir()
        monkeypatch.setattr(host, "SYS_CPUS", Path(name))
        monkeypatch.setattr(host, "cores", lambda: [host.Core(n, (n,)) for n in range(2)])

        def start(stage, *more):
            command = [sys.executable, "-c", HOLDER, name, stage, str(since), *more]
            started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            return started[-1], started[-1].stdout.readline().strip()

        start.clock = time.strftime("%H:%M:%S", time.localtime(since))
        yield start
        for process in started:
            process.kill()
            process.communicate()


def test_a_timed_run_says_whose_build_it_waits_for_and_starts_when_that_is_killed(hold):
    builder, _ = hold("image")
    run, said = hold("train")
    assert names(said, builder.pid, USER, holders.DOING["image"], hold.clock)
    builder.kill()
    assert run.stdout.readline() == "held\n"


def test_a_build_says_whose_timed_run_it_waits_for(hold):
    run, _ = hold("train")
    builder, said = hold("player")
    assert names(said, run.pid, USER, "timing", hold.clock)
    run.terminate()
    assert builder.stdout.readline() == "held\n"


def test_doctor_names_each_holder_once_and_none_that_has_died(hold):
    builder, reporter = hold("image")[0], hold("report")[0]
    hold("train")  # waits, and holds nothing
    finding = doctor._in_use()
    assert finding.state == "note"
    assert sorted(re.findall(r"process (\d+)", finding.text)) == sorted([str(builder.pid), str(reporter.pid)])
    assert names(finding.text, builder.pid, holders.DOING["image"], hold.clock)
    assert names(finding.text, reporter.pid, holders.DOING["report"], hold.clock)
    builder.kill()
    builder.wait()
    assert re.findall(r"process (\d+)", doctor._in_use().text) == [str(reporter.pid)]


def test_free_cores_have_no_holder(hold):
    with locks.no_timed_run():
        assert f"process {os.getpid()} " in locks.holders_of(host.cores())
    assert doctor._in_use().state == "ok"


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to be another user")
def test_the_holder_may_be_another_user(hold):
    run, _ = hold("train")
    _, said = hold("probe", "nobody")
    assert names(said, run.pid, "root", hold.clock)
