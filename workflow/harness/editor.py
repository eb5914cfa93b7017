"""Trains against a batch-mode Unity Editor. Its other half is envs/unity/Assets/MlagentsBench/Editor/Play.cs."""

import subprocess
import threading
import time
from pathlib import Path
from typing import Any

from harness.job import Failure, offer_display, write_launcher
from harness.reasons import describe_exit


class Editor:
    """Opens the project before the clock starts. The trainer's launch of its player is then the press of Play."""

    def __init__(self, command: list[str], spec: dict[str, Any], port: int) -> None:
        here = Path.cwd()
        arguments = [
            *(["-nographics"] if spec["trainer"]["engine_settings"]["no_graphics"] else []),
            *("-executeMethod", "MlagentsBench.Play.Run"),
            *("-logFile", str(here / "editor.log")),
            *("-benchSignals", str(here)),
            *("--mlagents-port", str(port)),
            *spec["trainer"]["env_settings"]["env_args"],
        ]
        offer_display()
        with Path("player.log").open("a") as log:
            process = subprocess.Popen([*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        threading.Thread(target=_note_status, args=[process], daemon=True).start()
        patience = spec["limits"]["editor_seconds"]
        deadline = time.monotonic() + patience
        while not Path("editor.ready").exists():
            if process.returncode is not None:
                raise Failure(f"the Editor {describe_exit(process.returncode)} before it had opened the scene")
            if time.monotonic() > deadline:
                raise Failure(f"the Editor had not opened the scene after {patience} s")
            time.sleep(0.1)
        # The trainer watches this script, which ends as the Editor does: a crash must not pass for a player that quit.
        self.launcher = write_launcher(
            f"touch editor.play\ntail --pid={process.pid} -s 0.1 -f /dev/null\n"
            'until [ -s editor.status ]; do sleep 0.1; done\nexit "$(cat editor.status)"'
        )


def _note_status(editor: "subprocess.Popen[bytes]") -> None:
    status = editor.wait()  # which `tail --pid` needs too: it takes a zombie for alive
    Path("editor.status").write_text(str(status if status >= 0 else 128 - status))
