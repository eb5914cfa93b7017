"""The stored animation of a study: one clip of random actions, and one of the leader's best model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.contract import CLIPS, FORMAT
from mlagents_bench.store.versioned import Damaged, Shape, read

FOLDER = "animation"
RECORD = "animation.json"


class Animation(Shape):
    """The content of animation.json."""

    format: int = FORMAT
    run: str  # the `run_digest` of the run whose model plays
    reason: str | None = None  # why it could not be filmed


def run_digest(run: dict[Any, Any]) -> str:
    """Identifies a row of the table of runs. It holds no name, so it stays valid when publishing renames the run."""
    return files.digest([run["batch"], str(run["seed"]), str(run["order"])])


def clips(study: Path) -> list[Path]:
    """Returns the paths of the untrained and the trained clip."""
    return [study / FOLDER / name for name in CLIPS]


def read_animation(study: Path) -> Animation | None:
    """Returns the study's animation. One that is missing or damaged is None, since no figure depends on it."""
    with suppress(Damaged):
        found = read(study / FOLDER / RECORD, Animation)
        return found if found.reason or all(path.is_file() for path in clips(study)) else None
    return None
