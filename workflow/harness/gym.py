"""Reads the account that the built-in player leaves of a Gymnasium environment (builtin_player/gym/main.py)."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.contract import Evaluation, Record

SPECS, FAULT = Path("gymnasium-specs.json"), Path("gymnasium-fault.json")


def ask_for_account() -> None:
    """Of the players that start from now on."""
    os.environ["MLAGENTS_BENCH_ACCOUNT"] = str(Path.cwd())
    for path in (SPECS, FAULT):
        path.unlink(missing_ok=True)


def read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):  # several players may have written it at once
        return dict(json.loads(path.read_text()))
    return {}


def scene_of(player: Path) -> dict[str, Any]:
    """What the player in that folder makes its environment from. Empty if it is another kind of player."""
    scene = read(player / "scene.json") if (player / "builtin_player").is_dir() else {}
    return scene if scene.get("scene") == "gymnasium" else {}


def blame(failed: Record | Evaluation) -> None:
    """What the environment did says more than the trainer's error."""
    if fault := read(FAULT):
        failed.reason, failed.traceback = f"the environment failed: {fault['cause']}", fault["traceback"]
