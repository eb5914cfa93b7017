"""How a job starts its player, and leaves its record."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1


class Failure(Exception):
    """The job cannot go on. The text is the reason that users read."""


@dataclass
class Launch:
    player: str
    trainer: str  # its module in harness.trainers
    cpus: list[int] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # the spec's name for a file: its path here
    editor: list[str] = field(default_factory=list)  # the command that opens the project, for `mode: editor`
    provenance: dict[str, Any] = field(default_factory=dict)  # copied into run.json


def threads(spec: dict[str, Any]) -> int:
    """By default ML-Agents' own rule (half the CPUs, from 1 to 4), but on the job's CPUs and not on the host's."""
    return int(spec["factors"].get("torch_threads") or max(1, min(4, len(os.sched_getaffinity(0)) // 2)))


def write_record(name: str, record: dict[str, Any]) -> None:
    """Whole or not at all."""
    with Path(f"{name}.part").open("w") as part:
        json.dump({"format": FORMAT, **record}, part, indent=2)
        part.flush()
        os.fsync(part.fileno())
    Path(part.name).replace(name)


def write_launcher(command: str) -> str:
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
    return write_launcher(f'exec {shlex.quote(player)} "$@"')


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


def tail(*logs: Path, lines: int = 15) -> str:
    """The last lines of each of the logs that exists."""
    ends = []
    for log in filter(Path.is_file, logs):
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 8192))
            ends += file.read().decode(errors="replace").strip().splitlines()[-lines:]
    return "\n".join(ends)
