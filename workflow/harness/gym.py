"""Reads the files in which the built-in player reports on a Gymnasium or PettingZoo environment."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.contract import Evaluation, Record

SPECS = Path("gymnasium-specs.json")  # its behaviors and their spaces, as builtin_player/gym/main.py writes them
FAULT = Path("gymnasium-fault.json")  # its exception, or how it broke its API


def request_reports() -> None:
    """Tells the players that start from now on to write their reports into the job's folder, and removes old ones."""
    os.environ["MLAGENTS_BENCH_ACCOUNT"] = str(Path.cwd())
    for path in (SPECS, FAULT):
        path.unlink(missing_ok=True)


def read(path: Path) -> dict[str, Any]:
    """Returns the content of a JSON file, or an empty dictionary if it is missing or garbled."""
    with suppress(FileNotFoundError, ValueError):  # several players may have written it at once
        return dict(json.loads(path.read_text()))
    return {}


def scene_of(player: Path) -> dict[str, Any]:
    """Returns the scene.json of the Gymnasium player in that folder, or an empty dictionary for any other player."""
    scene = read(player / "scene.json") if (player / "builtin_player").is_dir() else {}
    return scene if scene.get("scene") == "gymnasium" else {}


def prefer_reported_fault(failed: Record | Evaluation) -> None:
    """Replaces a failure's reason with the environment's own fault, if it reported one. That says more."""
    if fault := read(FAULT):
        failed.reason = f"the environment failed: {fault['cause']}"
        failed.traceback = fault["traceback"]
