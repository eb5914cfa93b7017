"""The trainer's own account of where its time went, from timers.json."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.collect.schema import SPLIT

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
TRANSPORT_SECONDS = 0.001  # of each exchange, at most: the trainer's own threads and pipes, which its timer includes


def _total(node: dict[str, Any], *endings: str, unit: str = "total") -> float:
    """The seconds, or the count, of the outermost timers with such a name. Before 0.14 the children were a list."""
    children = node.get("children", {})
    named = children.items() if isinstance(children, dict) else ((child["name"], child) for child in children)
    return float(
        sum(child[unit] if name.endswith(endings) else _total(child, *endings, unit=unit) for name, child in named)
    )


def columns(path: Path, with_bound: bool = False) -> dict[str, float]:
    """The split, and the seconds of the training loop that it is a part of; nothing if the file cannot be read."""
    found = {}
    with suppress(*UNREADABLE):
        root = files.read_json(path)
        with suppress(*UNREADABLE):
            found = _split(root)
            if found and 0 < (loop := _total(root, "TrainerController.advance")) < math.inf:
                found["loop_seconds"] = loop
        if with_bound and (most := _most_gain(root)):
            found["accelerator_gain_at_most"] = most
    return found


def _split(root: dict[str, Any]) -> dict[str, float]:
    """Seconds stepping the players, choosing actions, and learning.

    With a trainer thread the update overlaps the other two, so the three can add up to more than the run.
    """
    stepping = _total(root, "env_step")
    inference = _total(root, "SubprocessEnvManager._take_step")
    update = _total(root, "update_policy") or _total(root, "trainer_advance")
    sound = stepping and math.isfinite(stepping + inference + update)
    return dict(zip(SPLIT, (stepping - inference, inference, update), strict=True)) if sound else {}


def split(path: Path) -> dict[str, float]:
    return {name: seconds for name, seconds in columns(path).items() if name in SPLIT}


def _most_gain(root: dict[str, Any]) -> float | None:
    """How many times as fast the run would be if its players never waited for the trainer."""
    workers, exchanges = _total(root, "worker_root"), _total(root, "communicator.exchange", unit="count")
    playing = _total(root, "communicator.exchange") - TRANSPORT_SECONDS * exchanges
    if not (workers > 0 and exchanges > 0 and math.isfinite(workers + playing)):
        return None
    return max(1.0, workers / playing) if playing > 0 else math.inf
