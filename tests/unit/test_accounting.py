"""Sampling a job's processes must never end the job."""

import subprocess
import sys
from unittest import mock

import psutil
import pytest

from harness.system import accounting


@pytest.fixture
def trainer():
    command = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()  # Popen can return before the program has any memory, or a command line
        yield process
        process.kill()


@pytest.mark.parametrize("error", [OSError(22, "WinError 87"), psutil.AccessDenied()])
def test_a_process_that_windows_cannot_describe_for_a_moment_is_neither_an_error_nor_dead(trainer, monkeypatch, error):
    monkeypatch.setattr(accounting, "LINUX", False)
    monkeypatch.setattr(accounting, "descendants", lambda: [psutil.Process(trainer.pid)])
    meter = accounting.UsageMeter(trainer.pid)
    with mock.patch.object(accounting.UsageMeter, "_side", side_effect=error):  # which reads its command line
        meter.sample()
    assert not meter.worker_ended
    assert meter.close()["trainer_peak_memory_mb"] > 0


def trainer_peak_mb(script):
    """Returns the peak memory of a trainer that runs a script. It is sampled only once the script has printed."""
    command = [sys.executable, "-c", f"import mmap, os\nMB = 1 << 20\n{script}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        return accounting.UsageMeter(process.pid).close()["trainer_peak_memory_mb"]


REPORT = "print(flush=True); os.read(0, 1)"
FORKED_LEARNER = f"""
inherited = b"x" * (40 * MB)
shared = [mmap.mmap(-1, 40 * MB), mmap.mmap(-1, 40 * MB)]
shared[0].write(inherited)
if os.fork():
    os.read(0, 1)
else:
    shared[1].write(inherited)
    own = b"y" * (40 * MB)
    {REPORT}
"""


@pytest.mark.skipif(not accounting.LINUX, reason="only Linux tells which pages are shared")
@pytest.mark.parametrize(
    ("script", "megabytes"),
    [
        pytest.param(FORKED_LEARNER, 160, id="each page of a forked learner counts once"),
        pytest.param(f"batch = b'x' * (100 * MB); del batch; {REPORT}", 100, id="a peak between samples counts"),
    ],
)
def test_the_trainers_peak_memory(script, megabytes):
    assert trainer_peak_mb(script) - trainer_peak_mb(REPORT) == pytest.approx(megabytes, abs=8)


SPAWNED_LEARNER = """
import multiprocessing, subprocess, sys
if sys.argv[1] == "learner":
    helper = multiprocessing.get_context("spawn").Pool(1)
    helper.apply(exec, ("import sys; sys.held = b'x' * (100 << 20)",))
else:
    script = "import os; held = b'x' * (100 << 20); print(flush=True); os.read(0, 1)"
    subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE).stdout.readline()
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(("child", "side"), [("learner", "trainer"), ("player", "players")])
def test_a_spawned_learner_is_the_trainers_and_a_python_player_is_not(monkeypatch, child, side):
    command = [sys.executable, "-c", SPAWNED_LEARNER, child]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        main = psutil.Process(process.pid)
        monkeypatch.setattr(accounting, "descendants", lambda: [main, *main.children(recursive=True)])
        usage = accounting.UsageMeter(process.pid).close()
    assert usage[f"{side}_peak_memory_mb"] > 100
    assert (usage["players_peak_memory_mb"] > 0) == (child == "player")
