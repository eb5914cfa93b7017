"""Sampling a job's processes must never end the job."""

import subprocess
import sys
from unittest import mock

import psutil
import pytest

from harness.system import accounting


@pytest.fixture
def trainer():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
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
