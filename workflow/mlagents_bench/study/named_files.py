"""The files that trainer settings name. A spec calls each by its content, so moving one retrains nothing.

mlagents-learn looks for them in the folder where it is run, which no file of its own records.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study.yamlfile import Document

KEYS = ("demo_path", "init_path")


class NamedFiles:
    def __init__(self, trainer: Document, study: Document, stated: Path | None, working: Path) -> None:
        """`stated` is the study's working_folder, and `working` the folder that this command was given in."""
        self._trainer, self._study, self._stated, self._working = trainer, study, stated, working
        self._paths: dict[tuple[str, str], Path] = {}
        self._names: dict[Path, str] = {}
        self.notices: list[str] = []

    def by_content(self, settings: dict[str, Any], found: dict[str, Path]) -> dict[str, Any]:
        """The settings with each path replaced by a name, which is added to `found`."""
        named = {}
        for key, value in settings.items():
            if key in KEYS and isinstance(value, str):
                if (key, value) not in self._paths:
                    self._paths[key, value] = self._locate(key, value)
                path = self._paths[key, value]
                try:
                    name = self._name(path)
                except OSError as error:
                    cause = f"{error.filename} cannot be read ({error.strerror})"
                    raise self._error(key, value, cause, "check its permissions.") from error
                found[name], value = path, name
            elif isinstance(value, dict):
                value = self.by_content(value, found)
            named[key] = value
        return named

    def _locate(self, key: str, given: str) -> Path:
        beside = sorted(_existing(given, [self._trainer.path.parent, self._study.path.parent]))
        if len(beside) > 1:
            raise self._error(key, given, f"{given!r} could be {beside[0]} or {beside[1]}", "give the whole path.")
        if chosen := beside or _usable(key, given, [self._stated] if self._stated else []):
            return chosen[0]
        # The working folder comes last, so that it makes no difference where a command is given.
        above = _usable(key, given, _folders_above(self._trainer.path, self._study.path))
        here = _usable(key, given, [self._working])
        if not (chosen := above or here):
            raise self._error(key, given, f"{given!r} does not exist", _how_to_find(key, given))
        if here and here[0] != chosen[0]:
            self._notice(key, given, f"{given!r} is taken to be {chosen[0]}, and not {here[0]}. For the second")
        elif not above:
            self._notice(key, given, f"{given!r} is found only from this folder. To run it from any other")
        return chosen[0]

    def _notice(self, key: str, given: str, start: str) -> None:
        folder = files.way(self._working.resolve(), self._study.path.parent.resolve())
        self.notices.append(f"{self._place(key, given)}: {key}: {start}, add `working_folder: {folder}` to the study.")

    def _place(self, key: str, given: str) -> str:
        for document in (self._trainer, self._study):
            for keys, node in document.scalars():
                if keys[-1].endswith(key) and node.value == given:
                    return f"{document.path}:{node.start_mark.line + 1}"
        return self._trainer.place(["checkpoint_settings", "initialize_from"] if key == "init_path" else [])

    def _error(self, key: str, given: str, cause: str, fix: str) -> BadInput:
        return bad_input(self._place(key, given), key, cause, fix)

    def _name(self, path: Path) -> str:
        if path not in self._names:
            content = files.digest_files(dict(files.walk(path)) if path.is_dir() else {"": path})
            suffix = "" if path.is_dir() else path.suffix  # the trainer tells a .demo file by its suffix
            self._names[path] = f"files/{content}{suffix}"
        return self._names[path]


def _folders_above(trainer: Path, study: Path) -> list[Path]:
    """The nearest first. A trainer file that is a link lies in two places."""
    return [*trainer.parent.resolve().parents, *trainer.resolve().parents, *study.parent.resolve().parents]


def names_any(settings: dict[str, Any]) -> bool:
    return any(named_paths(settings))


def needs_stating(settings: dict[str, Any], trainer: Path, study: Path, working: Path) -> bool:
    """Whether the working folder has a file that a command from another folder would miss, or take another for."""
    return any(
        (here := _usable(key, given, [working]))
        and not _existing(given, [trainer.parent, study.parent])
        and here != _usable(key, given, _folders_above(trainer, study))[:1]
        for key, given in named_paths(settings)
    )


def named_paths(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each setting that names a file, with the path as it is written."""
    for key, value in settings.items():
        if key in KEYS and isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            yield from named_paths(value)


def _existing(given: str, folders: Iterable[Path]) -> list[Path]:
    found = []
    for folder in folders:
        # No such user's home, a loop of links, a name that is too long, a folder that is closed to us.
        with suppress(RuntimeError, OSError, ValueError):
            if (path := (folder / Path(given).expanduser()).resolve()).exists():
                found.append(path)
    return list(dict.fromkeys(found))


def _usable(key: str, given: str, folders: list[Path]) -> list[Path]:
    """What the trainer could load, so that a folder which only has the name is passed over."""
    found = _existing(given, folders) or _existing(given.replace("\\", "/"), folders)  # as written on Windows
    return [path for path in found if path.is_file() or (key == "demo_path" and any(path.glob("*.demo")))]


def _how_to_find(key: str, given: str) -> str:
    fix = "give an absolute path, or set the study's working_folder to the folder where you run mlagents-learn."
    if key == "demo_path":
        return f"{fix} It must lead to a .demo file, or to a folder with some."
    if not re.search(r"[\\/]", given):  # mlagents-learn completes such a name under --initialize-from
        return f"write the checkpoint's path, such as results/RUN/BEHAVIOR/{given}."
    return f"{fix} It must lead to a .pt file."
