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
from harness.contract import (
    CHECKPOINT,
    INTERRUPTED,
    RECORD,
    SPEC,
    STEP_COST_OPTION,
    Launch,
    Record,
    Spec,
    from_json,
)
from harness.editor import EditorProcess
from harness.failure import Failure
from harness.job import read, tail, write_record
from harness.system import accounting
from harness.system.channel import start_connected
from harness.system.launching import player_launcher, start_display, start_in_trainer_python
from harness.system.ports import free_ports
from harness.system.processes import CAN_PIN, Interrupted, cpus, end_descendants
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
            return start_in_trainer_python(launch, module, log, [str(channel), arguments.to_json()], inherited)

        return start_connected(start, IMPORT_SECONDS)


class Supervisor:
    """Reads the trainer's messages (see monitor.py) into the record, and fails the run if it dies or hangs."""

    def __init__(self, spec: Spec, record: Record, trainer: "subprocess.Popen[bytes]", channel: socket.socket) -> None:
        self._spec = spec
        self._record = record
        self._trainer = trainer
        self._channel = channel
        self._stopped = False  # the trainer has reported its outcome
        self._error: str | None = None
        self._meter: accounting.UsageMeter | None = None
        self._oom_kills = accounting.oom_kills()
        self._worker_dead_since = math.inf
        self._hard_stop = math.inf  # the end of the budget's seconds, plus the grace period
        self._time_left = math.inf  # until the hard stop, while the clock is paused
        self._deadline = math.inf  # for the trainer's next message
        self._deadline_reason = ""  # the reason to give if that deadline passes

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
                if self._meter and not self._stopped:
                    self._meter.sample_if_due()
                    self._check_workers()
        finally:
            self._record_usage()
        if status is None and self._error is None:
            raise Failure(self._deadline_reason)
        if self._error or status or not self._stopped:
            out_of_memory = accounting.oom_kills() > self._oom_kills
            timeout_wait = self._spec.trainer["env_settings"]["timeout_wait"]
            raise Failure(reasons.explain(self._error, status, out_of_memory, timeout_wait))

    def _receive(self, message: dict[str, Any]) -> None:
        """Handles one message. The trainer waits for a byte in reply to `pause`, `resume` and `stop`."""
        event, limits = message.pop("event"), self._spec.limits
        if event == "start":
            self._record.clock_start = message["clock_start"]
            self._record.torch_threads = message["threads"]
            self._meter = accounting.UsageMeter(self._trainer.pid)
            self._hard_stop = time.monotonic() + (self._spec.budget.seconds or math.inf) + limits.grace_seconds
        elif event == "progress":
            with suppress(OSError):  # the driver is gone. Our standard input has closed too, which stops the job.
                os.write(1, json.dumps(message).encode() + b"\n")
        elif event == "pause" and self._meter:
            self._meter.pause()
            self._time_left = self._hard_stop - time.monotonic()
            self._hard_stop = math.inf
            self._channel.send(b".")
        elif event == "resume" and self._meter:
            self._meter.resume()
            self._hard_stop = time.monotonic() + self._time_left
            self._channel.send(b".")
        elif event == "record":
            vars(self._record).update(message)
        elif event == "stop":
            self._record_usage()
            self._stopped = True
            reported = from_json(Record, message)
            vars(self._record).update({name: getattr(reported, name) for name in message})
            self._channel.send(b".")
        else:
            self._error = message["error"]
            self._set_deadline(AFTER_ERROR_SECONDS, "")
        if self._error is None:
            self._renew_deadline()

    def _renew_deadline(self) -> None:
        limits = self._spec.limits
        if self._stopped:
            self._set_deadline(limits.grace_seconds, "the trainer did not save its model and exit within {} s")
        elif time.monotonic() + limits.stall_seconds < self._hard_stop:
            self._set_deadline(limits.stall_seconds, "the trainer hung: it made no progress for {} s")
        else:
            self._deadline = self._hard_stop
            self._deadline_reason = f"the trainer hung: it had not stopped {limits.grace_seconds} s after its budget"

    def _check_workers(self) -> None:
        """Fails the run if a worker was killed. The trainer would wait for ever, or go on with one player fewer."""
        if self._error or not (self._meter and self._meter.worker_ended):
            return
        self._worker_dead_since = min(self._worker_dead_since, time.monotonic())
        if time.monotonic() - self._worker_dead_since > DEAD_WORKER_SECONDS:
            self._receive({"event": "error", "error": "one of its workers was killed"})

    def _set_deadline(self, seconds: float, reason: str) -> None:
        self._deadline = time.monotonic() + seconds
        self._deadline_reason = reason.format(seconds)

    def _record_usage(self) -> None:
        if self._meter and not self._record.usage:
            self._record.usage = self._meter.close()


def train(launch: Launch) -> None:
    """Trains the run that spec.json describes, and writes run.json however it ends."""
    began, record = time.time(), launch.record
    record.launch_seconds = record.launched and began - record.launched
    record.cpu_set = cpus()
    record.system_packages = accounting.system_packages() if record.image else None
    record.pinned = None if CAN_PIN else False
    try:
        _train(read(SPEC, Spec), launch)
    except Failure as failure:
        record.outcome, record.reason = "failed", str(failure)
        record.log_end = tail(Path("trainer.log"), *PLAYER_LOGS)
        gym.prefer_reported_fault(record)
    except Interrupted:
        record.outcome, record.reason = "failed", INTERRUPTED
    end_descendants()
    record.job_seconds = time.time() - began
    record.import_seconds = record.clock_start and record.clock_start - began
    write_record(RECORD, record)
    if record.outcome != "failed":
        Path(CHECKPOINT).unlink(missing_ok=True)


def _train(spec: Spec, launch: Launch) -> None:
    """Runs the trainer, and then checks that the areas took effect and that it saved its models."""
    record, engine = launch.record, spec.trainer["engine_settings"]
    players = spec.trainer["env_settings"]["num_envs"]
    areas = spec.trainer["env_settings"]["num_areas"]
    gym.request_reports()
    if not engine["no_graphics"]:
        start_display(engine["width"], engine["height"])
    with free_ports(players) as port:
        editor = EditorProcess(launch.editor, spec, port) if launch.editor else None
        player = editor.launcher if editor else player_launcher(launch.player, _step_cost_arguments(spec))
        host = record.host.label if record.host else ""
        arguments = TrainerArguments(player, port, launch.files, launch.threads, host)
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


def _step_cost_arguments(spec: Spec) -> list[str]:
    """Returns the built-in player's arguments for step_cost_ms. They are in the launcher, so every trainer pays it."""
    cost = spec.factors.get("step_cost_ms")
    return [STEP_COST_OPTION, str(cost)] if cost else []


def _renderer() -> str | None:
    """Returns the graphics renderer that the player's log names, if it names one."""
    for log in filter(Path.is_file, PLAYER_LOGS):
        with log.open(errors="replace") as file:
            if named := re.search(r"^\s*Renderer: +(.+)", file.read(1 << 20), re.MULTILINE):
                return named[1]
    return None
