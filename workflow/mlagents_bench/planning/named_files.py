"""The files that trainer settings name. A spec calls each by its content, so moving one retrains nothing."""

from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.errors import bad_input

KEYS = ("demo_path", "init_path")


class NamedFiles:
    def __init__(self, trainer: Path, study: Path) -> None:
        self._trainer, self._study = trainer, study
        self._names: dict[Path, str] = {}

    def by_content(self, settings: dict[str, Any], found: dict[str, Path]) -> dict[str, Any]:
        """The settings with each path replaced by a name, which is added to `found`."""
        named = {}
        for key, value in settings.items():
            if key in KEYS and isinstance(value, str):
                path = self._locate(key, value)
                value = self._name(path)
                found[value] = path
            elif isinstance(value, dict):
                value = self.by_content(value, found)
            named[key] = value
        return named

    def _locate(self, key: str, given: str) -> Path:
        candidates = {(beside.parent / Path(given).expanduser()).resolve() for beside in (self._trainer, self._study)}
        existing = sorted(path for path in candidates if path.exists())
        if not existing:
            fix = "give a path relative to the trainer file or to the study, or an absolute one."
            raise bad_input(self._trainer, key, f"{given!r} does not exist", fix)
        if len(existing) > 1:
            cause = f"{given!r} could be {existing[0]} or {existing[1]}"
            raise bad_input(self._trainer, key, cause, "give the whole path.")
        return existing[0]

    def _name(self, path: Path) -> str:
        if path not in self._names:
            content = files.digest_files(dict(files.walk(path)) if path.is_dir() else {"": path})
            suffix = "" if path.is_dir() else path.suffix  # the trainer tells a .demo file by its suffix
            self._names[path] = f"files/{content}{suffix}"
        return self._names[path]
