"""Trains against a batch-mode Unity Editor. Its other half is envs/unity/Assets/MlagentsBench/Editor/Play.cs."""

import subprocess
import threading
import time
from pathlib import Path
from typing import Any

from harness.launch import Failure, write_launcher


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
        with Path("player.log").open("a") as log:
            process = subprocess.Popen([*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        threading.Thread(target=process.wait, daemon=True).start()  # `tail --pid` takes a zombie for alive
        patience = spec["limits"]["editor_seconds"]
        deadline = time.monotonic() + patience
        while not Path("editor.ready").exists():
            if process.returncode is not None:
                raise Failure(f"the Editor exited with status {process.returncode} before it had opened the scene")
            if time.monotonic() > deadline:
                raise Failure(f"the Editor had not opened the scene after {patience} s")
            time.sleep(0.1)
        self.launcher = write_launcher(f"touch editor.play\nexec tail --pid={process.pid} -s 0.1 -f /dev/null")
