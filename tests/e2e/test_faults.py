"""Each fault ends in its own reason, within a bounded time, and leaves nothing running."""

import os
import select
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from linux_support import containers, left_running, planned
from mlagents_bench import files, runtimes, store
from mlagents_bench.contract import Limits
from mlagents_bench.execution import launcher
from mlagents_bench.runtimes import docker
from support import cli, finish, in_runs, matching, start, table, wait_for

BOTH = pytest.mark.parametrize("runtime", ["docker", pytest.param("local", marks=pytest.mark.slow)], indirect=True)
LONG = {"seconds": 300}


def training(folder, count=1):
    """Waits until so many attempts are in their training loop, and returns the newest one's folder."""
    wait_for(lambda: len(in_runs(folder)) >= count)
    return store.attempts(folder / "results" / "study")[-1].folder


def processes(module, results, runtime, folder):
    """Only of this test's own jobs: a developer's real training may be running beside it."""
    if runtime == "docker":  # a container's processes descend from the daemon
        pids = docker.ask("inspect", "--format", "{{.State.Pid}}", *containers(results)).stdout.split()
        roots = [psutil.Process(int(pid)) for pid in pids]
    else:
        roots = [psutil.Process()]
    found = []
    for process in (process for root in roots for process in root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            if module in process.cmdline() and "python" in process.cmdline()[0]:
                found += [process] if folder.samefile(f"/proc/{process.pid}/cwd") else []
    return sorted(found, key=lambda process: process.pid)


@BOTH
def test_players_that_crash_quit_hang_or_send_nan(tmp_path, runtime):
    reasons = {
        "crash": "the player crashed: it was killed by SIGSEGV",
        "quit": "the player quit before the run was over",
        "hang": "the player hung: it did not answer for 4 s (timeout_wait)",
        "not-a-number": "the player sent NaN rewards",
    }
    configurations = {name: {"player_args": ["--fault", name]} for name in reasons}
    matching(tmp_path, configurations=configurations | {"sound": {}}, defaults={"timeout_wait": 4})
    output = cli(tmp_path, "run", "study.yaml", "--runtime", runtime, status=1)
    runs = table(tmp_path).set_index("configuration")
    assert runs["outcome"].tolist() == ["failed"] * 4 + ["budget"]
    assert runs["reason"].iloc[:4].to_dict() == reasons
    assert "about to crash" in (tmp_path / "results" / runs.loc["crash", "path"] / "player.log").read_text()
    assert "4 runs failed" in output
    assert reasons["hang"] in (tmp_path / "results" / store.REPORT).read_text()
    assert not left_running(tmp_path / "results", runtime)


@pytest.mark.slow
@BOTH
def test_a_trainer_a_worker_or_the_whole_job_is_killed(tmp_path, runtime):
    matching(tmp_path, seeds=3, budget=LONG)
    command = start(tmp_path, "run", "study.yaml", "--runtime", runtime)
    victims = [("harness.trainers.mlagents", 0), ("harness.trainers.mlagents", 1), ("harness", 0)]
    for count, (module, which) in enumerate(victims, 1):
        folder = training(tmp_path, count)
        processes(module, tmp_path / "results", runtime, folder)[which].kill()
    finish(command, 1)
    trainer, worker, job = table(tmp_path)["reason"]
    assert trainer == "the trainer was killed by SIGKILL"
    assert "workers was killed" in worker or "worker: " in worker
    assert "before it wrote run.json" in job
    assert not left_running(tmp_path / "results", runtime)


def test_a_trainer_that_hangs_is_given_up_on(tmp_path, local_stack):
    (run,) = planned(matching(tmp_path, budget={"seconds": 6}), runtime="local").to_train
    folder = store.attempt_folder(tmp_path / "results", run.spec)
    store.write(folder / store.SPEC, replace(run.spec, limits=Limits(stall_seconds=60, grace_seconds=2)))
    job = launcher.job_for(run.setup, "train", folder, tmp_path)
    launcher.launch(job, 60, lambda _: processes("harness.trainers.mlagents", tmp_path, "local", folder)[0].suspend())
    assert (
        files.read_json(folder / store.RECORD)["reason"] == "the trainer hung: it had not stopped 2 s after its budget"
    )
    assert not left_running(tmp_path, "local")


@pytest.mark.slow
def test_a_trainer_that_runs_out_of_memory(tmp_path, docker_image):
    matching(tmp_path, defaults={"trainer.network_settings": {"hidden_units": 12_000, "num_layers": 3}})
    command = start(tmp_path, "run", "study.yaml")
    wait_for(lambda: in_runs(tmp_path, "trainer.log"))
    assert (
        docker.ask("update", "--memory=700m", "--memory-swap=700m", *containers(tmp_path / "results")).returncode == 0
    )
    finish(command, 1)
    assert "the trainer was killed by SIGKILL: the system ran out of memory" in table(tmp_path).loc[0, "reason"]
    assert not containers(tmp_path / "results")


@pytest.mark.slow
@BOTH
def test_after_each_signal_the_same_command_carries_on(tmp_path, runtime):
    matching(tmp_path, seeds=2, budget={"seconds": 8})
    results, arguments = tmp_path / "results", ("run", "study.yaml", "--runtime", runtime)
    for count, stop in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGKILL), 2):
        command = start(tmp_path, *arguments)
        attempt = training(tmp_path, count)
        os.killpg(command.pid, stop)
        output = finish(command, -stop if stop == signal.SIGKILL else 130)
        if stop == signal.SIGINT:  # that command alone has finished a run
            assert "Reporting on the runs that have finished" in output and "steps per second" in output
            assert "plain took" in (results / store.REPORT).read_text()
        if stop == signal.SIGKILL:
            wait_for(lambda: not left_running(results, runtime), seconds=30)
        assert not left_running(results, runtime)
        assert files.read_json(attempt / store.RECORD)["reason"] == "the command was interrupted"
    assert "1 run to train, 1 finished" in cli(tmp_path, *arguments)
    assert table(tmp_path)["outcome"].tolist() == ["budget"] * 2
    assert not list(results.rglob("*.part"))


@pytest.mark.slow
def test_a_second_command_in_one_results_folder_is_turned_away(tmp_path, docker_image):
    matching(tmp_path, budget=LONG)
    command = start(tmp_path, "run", "study.yaml")
    training(tmp_path)
    assert "Another command is at work" in cli(tmp_path, "run", "study.yaml", status=1)
    assert len(containers(tmp_path / "results")) == 1
    command.terminate()
    finish(command, 130)


def test_only_our_own_leftovers_are_removed(tmp_path, docker_image):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for owner in (ours, theirs):
        subprocess.run(
            [*docker.container(owner, owner), "--detach", "--network=none", docker.image(), "sleep", "120"], check=True
        )
    runtimes.named("docker").remove_leftovers(ours)
    wait_for(lambda: not containers(ours), seconds=10)
    assert len(containers(theirs)) == 1
    runtimes.named("docker").remove_leftovers(theirs)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_stops_the_command(tmp_path, local_stack):
    (results := tmp_path / "results").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "small", results], check=True)
    try:
        matching(tmp_path, seeds=2, defaults={"player_args": ["--fault", "fill-disk"], "timeout_wait": 10})
        assert "is full" in cli(tmp_path, "run", "study.yaml", "--runtime", "local", status=1)
        assert len(store.attempts(results / "study")) == 1
        assert not left_running(results, "local")
    finally:
        subprocess.run(["umount", results], check=True)


class Relay:
    """A socket of the test's own in front of the daemon, which can stop answering."""

    def __init__(self, path):
        self.answering = True
        self._daemon = docker.ask("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").stdout.strip()
        self._server = socket.create_server(str(path), family=socket.AF_UNIX)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            threading.Thread(target=self._relay, args=[self._server.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with client, socket.socket(socket.AF_UNIX) as daemon, suppress(OSError):
            daemon.connect(self._daemon.removeprefix("unix://"))
            other = {client: daemon, daemon: client}
            while other:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    other.pop(source).shutdown(socket.SHUT_WR)
                elif self.answering:
                    other[source].sendall(data)


@pytest.mark.slow
def test_a_daemon_that_stops_answering_stops_the_command(tmp_path, tmp_path_factory, docker_image):
    address = tmp_path_factory.mktemp("d") / "s"
    relay = Relay(address)
    matching(tmp_path, seeds=2, budget=LONG)
    command = start(tmp_path, "run", "study.yaml", env={"DOCKER_HOST": f"unix://{address}"})
    training(tmp_path)
    relay.answering = False
    assert "the Docker daemon did not answer" in finish(command, 1)
    assert len(store.attempts(tmp_path / "results" / "study")) == 1
    wait_for(lambda: not containers(tmp_path / "results"), seconds=30)
