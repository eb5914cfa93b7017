"""What the trainer starts as its player where no shell script will do. It does what start-player.json says."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.system.kind import WINDOWS

ORDERS = Path("start-player.json")  # the player's command, or null for an Editor that is waiting


def _player(command: list[str]) -> int:
    with Path("player.log").open("ab") as log:
        player = subprocess.Popen([*command, *sys.argv[1:]], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if WINDOWS:
        from harness.system import windows

        with suppress(windows.Refused):  # it has ended already
            _tied = windows.Tree(player.pid)  # the trainer kills us, and means the player
    return player.wait()


def _editor() -> int:
    Path("editor.play").touch()
    status = Path("editor.status")
    while not (status.exists() and status.read_text()):
        time.sleep(0.1)
    return int(status.read_text())


def main() -> None:
    command = json.loads(ORDERS.read_bytes())
    status = _player(command) if command else _editor()
    os._exit(status - 2**32 * (status >= 2**31))  # Windows' statuses are unsigned, and this takes a C int


if __name__ == "__main__":
    main()
