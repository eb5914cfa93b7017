"""How a job starts its trainer and its players, and gives them a display."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from harness.contract import Launch
from harness.job import Failure, tail


def in_trainers_python(launch: Launch, module: str, log: TextIO, *descriptors: int) -> "subprocess.Popen[bytes]":
    """Starts a module, with the descriptors as its arguments."""
    environment = dict(os.environ)
    if launch.python:  # its packages may be those of `pip install --user`
        environment.pop("PYTHONNOUSERSITE", None)
    if not launch.gpu:  # where it sees one, ML-Agents makes its tensors there, even when it is told to use the CPU
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [launch.python or sys.executable, "-u", "-m", module, *map(str, descriptors)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=descriptors, env=environment
    )


def _write_launcher(command: str) -> str:
    """Writes the script that the trainer starts as its player, and returns its path.

    The trainer deletes `.app`, `.exe` and `.x86_64` from anywhere in a player's path, reads the rest as a glob, and
    discards the player's output. A script with a plain relative name gets round all three.
    """
    script = Path("start-player")
    script.write_text(f"#!/bin/sh\nexec >>player.log 2>&1\n{command}\n")
    script.chmod(0o755)
    return f"./{script}"


def player_launcher(player: str) -> str:
    if Path(player).with_name("UnityPlayer.so").exists():
        offer_display()
    return _write_launcher(f'exec {shlex.quote(player)} "$@"')


def editor_launcher(pid: int) -> str:
    """Presses Play, and ends as the Editor does: a crash must not pass for a player that quit."""
    return _write_launcher(
        f"touch editor.play\ntail --pid={pid} -s 0.1 -f /dev/null\n"
        'until [ -s editor.status ]; do sleep 0.1; done\nexit "$(cat editor.status)"'
    )


def offer_display() -> None:
    """Some Unity 6 players crash without an X server even under -nographics. They draw nothing on this one."""
    if "DISPLAY" not in os.environ and shutil.which("Xvfb"):
        with suppress(Failure):  # most do without
            start_display(0, 0)


def start_display(width: int, height: int) -> None:
    """Starts one X server for all of the job's players."""
    screen = f"{max(width, 640)}x{max(height, 480)}x24"
    with Path("xvfb.log").open("w") as log:
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", screen, "-nolisten", "tcp", "-noreset"]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True)
    if not (server.stdout and (number := server.stdout.readline().strip())):
        raise Failure(f"Xvfb did not start: {tail(Path('xvfb.log'))}")
    os.environ["DISPLAY"] = f":{number}"
