"""The files that trainer settings name. A spec calls each by its content, so moving one retrains nothing."""

from functools import cache
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.errors import bad_input

KEYS = ("demo_path", "init_path")


def by_content(settings: dict[str, Any], trainer: Path, study: Path, found: dict[str, Path]) -> dict[str, Any]:
    """The settings with each path replaced by a name, which is added to `found`."""
    named = {}
    for key, value in settings.items():
        if key in KEYS and isinstance(value, str):
            path = _locate(key, value, trainer, study)
            value = _name(path)
            found[value] = path
        elif isinstance(value, dict):
            value = by_content(value, trainer, study, found)
        named[key] = value
    return named


def _locate(key: str, given: str, trainer: Path, study: Path) -> Path:
    candidates = {(beside.parent / given).resolve() for beside in (trainer, study)}
    existing = sorted(path for path in candidates if path.exists())
    if not existing:
        fix = "give a path relative to the trainer file or to the study, or an absolute one."
        raise bad_input(trainer, key, f"{given!r} does not exist", fix)
    if len(existing) > 1:
        raise bad_input(trainer, key, f"{given!r} could be {existing[0]} or {existing[1]}", "give the whole path.")
    return existing[0]


@cache
def _name(path: Path) -> str:
    content = files.digest_files(dict(files.walk(path)) if path.is_dir() else {"": path})
    return f"files/{content}{'' if path.is_dir() else path.suffix}"  # the trainer tells a .demo file by its suffix
