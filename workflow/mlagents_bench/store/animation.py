"""A study's animation: random actions, and the leader's best model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.contract import CLIPS, FORMAT
from mlagents_bench.store.versioned import Damaged, Shape, read

FOLDER, ACCOUNT = "animation", "animation.json"


class Animation(Shape):
    format: int = FORMAT
    run: str  # its mark
    reason: str | None = None  # why there is none


def mark(run: dict[Any, Any]) -> str:
    """Of a row of the runs' table. It holds no name, so publishing leaves it as it is."""
    return files.digest([run["batch"], str(run["seed"]), str(run["order"])])


def clips(study: Path) -> list[Path]:
    return [study / FOLDER / name for name in CLIPS]


def read_animation(study: Path) -> Animation | None:
    """No figure depends on it, so one that is damaged is none."""
    with suppress(Damaged):
        found = read(study / FOLDER / ACCOUNT, Animation)
        return found if found.reason or all(path.is_file() for path in clips(study)) else None
    return None
