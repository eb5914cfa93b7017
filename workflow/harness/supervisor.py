"""Runs one training from outside the trainer's process, so that run.json is written however the trainer ends."""

import json
import math
import os
import re
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import gym, reasons
from harness.contract import INTERRUPTED, RECORD, SPEC, Launch, Record, Spec, from_json
from harness.editor import Editor
from harness.job import Failure, read, tail, write_record
from harness.system import accounting
from harness.system.channel import open_to
from harness.system.launching import in_trainers_python, player_launcher, start_display
from harness.system.ports import free_ports
from harness.system.processes import CAN_PIN, Interrupted, cpus, end_descendants, threads
from harness.trainers.arguments import TrainerArguments

POLL_SECONDS = 0.25
IMPORT_SECONDS = 300
AFTER_ERROR_SECONDS = 2  # for the trainer to print its traceback
DEAD_WORKER_SECONDS = 5  # for the trainer to say why a worker ended
PLAYER_LOGS = (Path("player.log"), Path("editor.log"), Path("trainer/run_logs/Player-0.log"), Path("Player-0.log"))


def start_trainer(launch: Launch, arguments: TrainerArguments) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """Starts the trainer's process, and returns it with the socket on which it reports."""
    with Path("trainer.log").open("w") as log:

        def start(channel: int, inherited: Sequence[int]) -> "subprocess.Popen[bytes]":
            module = f"harness.trainers.{launch.trainer}"
            return in_trainers_python(launch, module, log, [str(channel), arguments.to_json()], inherited)

        return open_to(start, IMPORT_SECONDS)


class Supervisor:
    def __init__(self, spec: Spec, record: Record, trainer: "subprocess.Popen[bytes]", channel: socket.socket) -> None:
        self._spec, self._record, self._trainer, self._channel, self._stopped = spec, record, trainer, channel, False
        self._error: str | None = None
        self._accountant: accounting.Accountant | None = None
        self._oom_kills = accounting.oom_kills()
        self._worker_dead_since = math.inf
        self._hard_stop = self._time_left = self._deadline = math.inf
        self._overdue = ""

    def run(self) -> None:
        """Returns when the run has ended well, and raises Failure otherwise."""
        self._set_deadline(self._spec.limits.stall_seconds, "the trainer did not start within {} s")
        self._channel.settimeout(POLL_SECONDS)
        unread, status = b"", None
        try:
            while status is None and time.monotonic() < self._deadline:
                status = self._trainer.poll()  # before reading, so that its last message is not missed
                with suppress(TimeoutError, ConnectionError):
                    received = self._channel.recv(1 << 20)
                    *messages, unread = (unread + received).split(b"\n")
                    for message in messages:
                        self._receive(json.loads(message))
                    if not received:
                        time.sleep(0.01)
                if self._accountant and not self._stopped:
                    self._accountant.sample_if_due()
                    self._check_workers()
        finally:
            self._close_accounts()
        if status is None and self._error is None:
            raise Failure(self._overdue)
        if self._error or status or not self._stopped:
            out_of_memory = accounting.oom_kills() > self._oom_kills
            timeout_wait = self._spec.trainer["env_settings"]["timeout_wait"]
            raise Failure(reasons.explain(self._error, status, out_of_memory, timeout_wait))

    def _receive(self, message: dict[str, Any]) -> None:
        event, limits = message.pop("event"), self._spec.limits
        if event == "start":
            self._record.clock_start, self._record.torch_threads = message["clock_start"], message["threads"]
            self._accountant = accounting.Accountant(self._trainer.pid)
            self._hard_stop = time.monotonic() + (self._spec.budget.seconds or math.inf) + limits.grace_seconds
        elif event == "progress":
            with suppress(OSError):  # the launcher is gone, and the lifeline is about to say so
                os.write(1, json.dumps(message).encode() + b"\n")
        elif event == "pause" and self._accountant:
            self._accountant.pause()
            self._hard_stop, self._time_left = math.inf, self._hard_stop - time.monotonic()
            self._channel.send(b".")
        elif event == "resume" and self._accountant:
            self._accountant.resume()
            self._hard_stop = time.monotonic() + self._time_left
            self._channel.send(b".")
        elif event == "record":
            vars(self._record).update(message)
        elif event == "stop":
            self._close_accounts()
            ended, self._stopped = from_json(Record, message), True
            vars(self._record).update({name: getattr(ended, name) for name in message})
            self._channel.send(b".")
        else:
            self._error = message["error"]
            self._set_deadline(AFTER_ERROR_SECONDS, "")
        if self._error is None:
            self._expect_more(stopping=self._stopped)

    def _expect_more(self, stopping: bool) -> None:
        limits = self._spec.limits
        if stopping:
            self._set_deadline(limits.grace_seconds, "the trainer did not save its model and exit within {} s")
        elif time.monotonic() + limits.stall_seconds < self._hard_stop:
            self._set_deadline(limits.stall_seconds, "the trainer hung: it made no progress for {} s")
        else:
            self._deadline = self._hard_stop
            self._overdue = f"the trainer hung: it had not stopped {limits.grace_seconds} s after its budget"

    def _check_workers(self) -> None:
        """The trainer waits for ever for a worker that was killed, or trains on with one player too few."""
        if self._error or not (self._accountant and self._accountant.worker_ended):
            return
        self._worker_dead_since = min(self._worker_dead_since, time.monotonic())
        if time.monotonic() - self._worker_dead_since > DEAD_WORKER_SECONDS:
            self._receive({"event": "error", "error": "one of its workers was killed"})

    def _set_deadline(self, seconds: float, overdue: str) -> None:
        self._deadline, self._overdue = time.monotonic() + seconds, overdue.format(seconds)

    def _close_accounts(self) -> None:
        if self._accountant and not self._record.usage:
            self._record.usage = self._accountant.close()


def train(launch: Launch) -> None:
    """Trains the run that spec.json describes, and writes run.json however it ends."""
    began, record = time.time(), launch.record
    record.launch_seconds = record.launched and began - record.launched
    record.cpu_set, record.system_packages = cpus(), accounting.system_packages() if record.image else None
    record.pinned = None if CAN_PIN else False
    try:
        _train(read(SPEC, Spec), launch)
    except Failure as failure:
        record.outcome, record.reason = "failed", str(failure)
        record.log_end = tail(Path("trainer.log"), *PLAYER_LOGS)
        gym.blame(record)
    except Interrupted:
        record.outcome, record.reason = "failed", INTERRUPTED
    end_descendants()
    record.job_seconds = time.time() - began
    record.import_seconds = record.clock_start and record.clock_start - began
    write_record(RECORD, record)


def _train(spec: Spec, launch: Launch) -> None:
    record, engine = launch.record, spec.trainer["engine_settings"]
    players, areas = (spec.trainer["env_settings"][key] for key in ("num_envs", "num_areas"))
    gym.ask_for_account()
    if not engine["no_graphics"]:
        start_display(engine["width"], engine["height"])
    with free_ports(players) as port:
        editor = Editor(launch.editor, spec, port) if launch.editor else None
        player = editor.launcher if editor else player_launcher(launch.player)
        arguments = TrainerArguments(player, port, launch.files, threads(spec.factors.get("torch_threads")))
        Supervisor(spec, record, *start_trainer(launch, arguments)).run()

    if record.outcome == "stopped":  # perhaps before it had seen its agents
        return
    if areas > 1 and (record.agents or 0) < players * areas:
        raise Failure(f"{areas} areas in {players} player(s) gave {record.agents} agent(s): the scene ignores areas")
    for name, measured in (record.behaviors or {}).items():
        if not (measured.model and Path(measured.model).exists()):
            raise Failure(f"the trainer saved no model for {name}")
    if not engine["no_graphics"]:
        record.renderer = _renderer()


def _renderer() -> str | None:
    for log in filter(Path.is_file, PLAYER_LOGS):
        with log.open(errors="replace") as file:
            if named := re.search(r"^\s*Renderer: +(.+)", file.read(1 << 20), re.MULTILINE):
                return named[1]
    return None
