"""The program that the trainer starts as its player on systems where a shell script cannot do that job."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.system.kind import WINDOWS

COMMAND_FILE = Path("start-player.json")  # the player's command, or null for an Editor that is waiting


def _run_player(command: list[str]) -> int:
    with Path("player.log").open("ab") as log:
        player = subprocess.Popen([*command, *sys.argv[1:]], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if WINDOWS:
        from harness.system import windows

        with suppress(windows.ApiError):  # it has ended already
            _job = windows.JobObject(player.pid)  # when the trainer kills this process, the player dies too
    return player.wait()


def _press_play() -> int:
    """Tells the waiting Editor to play, and returns its exit status when it has ended."""
    Path("editor.play").touch()
    status = Path("editor.status")
    while not (status.exists() and status.read_text()):
        time.sleep(0.1)
    return int(status.read_text())


def main() -> None:
    """Runs the player or the Editor that start-player.json names, and exits with its status."""
    command = json.loads(COMMAND_FILE.read_bytes())
    status = _run_player(command) if command else _press_play()
    if status >= 2**31:  # Windows' statuses are unsigned, and os._exit takes a signed int
        status -= 2**32
    os._exit(status)


if __name__ == "__main__":
    main()
