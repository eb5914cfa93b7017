"""How a job starts its trainer and its players, and gives them a display."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from harness.contract import Launch
from harness.job import Failure, tail
from harness.system import relay
from harness.system.kind import LINUX, MACOS, WINDOWS

LAUNCHER = "start-player"
RELEASE_SECONDS = 10


def in_trainers_python(
    launch: Launch, module: str, log: TextIO, arguments: Sequence[str] = (), inherited: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    environment = dict(os.environ)
    if launch.python:  # its packages may be those of `pip install --user`
        environment.pop("PYTHONNOUSERSITE", None)
    if not launch.gpu:  # where it sees one, ML-Agents makes its tensors there, even when it is told to use the CPU
        environment["CUDA_VISIBLE_DEVICES"] = "-1"  # to Windows, an empty variable is none
    command = [launch.python or sys.executable, "-u", "-m", module, *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, pass_fds=inherited
    )


def _write_launcher(command: str) -> str:
    """Writes the script that the trainer starts as its player, and returns its path.

    The trainer deletes `.app`, `.exe` and `.x86_64` from anywhere in a player's path, reads the rest as a glob, and
    discards the player's output. A script with a plain relative name gets round all three.
    """
    script = Path(f"{LAUNCHER}.app", "Contents", "MacOS", LAUNCHER) if MACOS else Path(LAUNCHER)
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f"#!/bin/sh\nexec >>player.log 2>&1\n{command}\n")
    script.chmod(0o755)
    return f"./{LAUNCHER}"


def _write_relay(command: list[str] | None) -> str:
    """On Windows the trainer starts only an .exe. This is such a one as pip makes for a command."""
    relay.ORDERS.write_text(json.dumps(command))
    if not WINDOWS:
        return _write_launcher(f"exec {shlex.quote(sys.executable)} -m {relay.__name__}")
    if not Path(f"{LAUNCHER}.exe").exists():
        from distlib.scripts import ScriptMaker

        maker = ScriptMaker(None, ".")
        maker.variants = {""}
        maker.make(f"{LAUNCHER} = {relay.__name__}:main")
    return f"./{LAUNCHER}"


def player_launcher(player: str) -> str:
    path = Path(player)
    if WINDOWS:  # the driver lets through no other script than one in Python
        return _write_relay([*([] if path.suffix.lower() == ".exe" else [sys.executable]), str(path)])
    if path.is_dir():  # a macOS bundle, whose program has the name of the product
        player = str(min((path / "Contents" / "MacOS").glob("[!.]*")))
    elif path.with_name("UnityPlayer.so").exists():
        offer_display()
    return _write_launcher(f'exec {shlex.quote(player)} "$@"')


def remove_log(log: Path) -> None:
    """Windows deletes no file that a player, which has just been killed, still has open."""
    deadline = time.monotonic() + RELEASE_SECONDS
    while log.exists() and time.monotonic() < deadline:
        try:
            log.unlink()
        except PermissionError:
            time.sleep(0.1)


def editor_launcher(pid: int) -> str:
    """Presses Play, and ends as the Editor does: a crash must not pass for a player that quit."""
    if not LINUX:
        return _write_relay(None)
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
    """Starts one X server for all of the job's players. On other systems they open windows on the desktop."""
    if not LINUX:
        return
    screen = f"{max(width, 640)}x{max(height, 480)}x24"
    with Path("xvfb.log").open("w") as log:
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", screen, "-nolisten", "tcp", "-noreset"]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True)
    if not (server.stdout and (number := server.stdout.readline().strip())):
        raise Failure(f"Xvfb did not start: {tail(Path('xvfb.log'))}")
    os.environ["DISPLAY"] = f":{number}"
