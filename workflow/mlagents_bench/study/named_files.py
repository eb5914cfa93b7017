"""Finds the checkpoints and demonstrations that trainer settings name in `init_path` and `demo_path`.

A run's spec refers to each by a hash of its content, as files/<hash>, so moving the file retrains nothing.
mlagents-learn resolves these paths from the folder where it is run. It records that folder nowhere, so we try several.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study.yamlfile import Document

PATH_KEYS = ("demo_path", "init_path")


def named_paths(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the key and the path of each setting that names a file, at any depth."""
    for key, value in settings.items():
        if key in PATH_KEYS and isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            yield from named_paths(value)


def names_any(settings: dict[str, Any]) -> bool:
    """Whether any setting names a file."""
    return any(named_paths(settings))


def replace_paths(settings: dict[str, Any], replacement: Callable[[str, str], str]) -> dict[str, Any]:
    """Returns a copy of the settings in which each path is `replacement(key, path)`."""
    copy = {}
    for key, value in settings.items():
        if key in PATH_KEYS and isinstance(value, str):
            value = replacement(key, value)
        elif isinstance(value, dict):
            value = replace_paths(value, replacement)
        copy[key] = value
    return copy


class NamedFiles:
    """Locates and hashes the files of one study, each only once."""

    def __init__(self, trainer: Document, study: Document, working_folder: Path | None, cwd: Path) -> None:
        """`working_folder` is the study's key of that name. `cwd` is the folder that the command was started in."""
        self._trainer = trainer
        self._study = study
        self._working_folder = working_folder
        self._cwd = cwd
        self._find = cache(self._locate_and_hash)
        self.notices: list[str] = []

    def by_content(self, settings: dict[str, Any], paths: dict[str, Path]) -> dict[str, Any]:
        """Returns the settings with each path replaced by files/<hash>. Adds each name and its file to `paths`."""

        def content_name(key: str, given: str) -> str:
            name, path = self._find(key, given)
            paths[name] = path
            return name

        return replace_paths(settings, content_name)

    def _locate_and_hash(self, key: str, given: str) -> tuple[str, Path]:
        path = self._locate(key, given)
        try:
            digest = files.digest_files(dict(files.walk(path)) if path.is_dir() else {"": path})
        except OSError as error:
            cause = f"{error.filename} cannot be read ({error.strerror})"
            raise self._error(key, given, cause, "check its permissions.") from error
        suffix = "" if path.is_dir() else path.suffix  # the trainer recognises a .demo file by its suffix
        return f"files/{digest}{suffix}", path

    def _locate(self, key: str, given: str) -> Path:
        beside = sorted(_existing(given, [self._trainer.path.parent, self._study.path.parent]))
        if len(beside) > 1:
            raise self._error(key, given, f"{given!r} could be {beside[0]} or {beside[1]}", "give an absolute path.")
        if beside:
            return beside[0]
        if self._working_folder and (stated := _loadable(key, given, [self._working_folder])):
            return stated

        # The current folder comes last, so that the result depends on it as rarely as possible.
        above = _loadable(key, given, _parent_folders(self._trainer.path, self._study.path))
        in_cwd = _loadable(key, given, [self._cwd])
        found = above or in_cwd
        if not found:
            raise self._error(key, given, f"{given!r} does not exist", _how_to_find(key, given))
        if in_cwd and in_cwd != above:
            if above:
                notice = f"{given!r} is taken to be {above}, and not {in_cwd}. To use the second"
            else:
                notice = f"{given!r} is found only from the current folder. To run the study from any folder"
            folder = files.relative_path(self._cwd.resolve(), self._study.path.parent.resolve())
            fix = f"add `working_folder: {folder}` to the study."
            self.notices.append(f"{self._place(key, given)}: {key}: {notice}, {fix}")
        return found

    def _place(self, key: str, given: str) -> str:
        for document in (self._trainer, self._study):
            for keys, node in document.scalars():
                if keys[-1].endswith(key) and node.value == given:
                    return document.place_of(node)
        return self._trainer.place(["checkpoint_settings", "initialize_from"] if key == "init_path" else [])

    def _error(self, key: str, given: str, cause: str, fix: str) -> BadInput:
        return bad_input(self._place(key, given), key, cause, fix)


def needs_working_folder(settings: dict[str, Any], trainer: Path, study: Path, cwd: Path) -> bool:
    """Whether a file that is found from `cwd` would be missed, or mistaken for another, from a different folder."""
    for key, given in named_paths(settings):
        in_cwd = _loadable(key, given, [cwd])
        is_beside = _existing(given, [trainer.parent, study.parent])
        if in_cwd and not is_beside and in_cwd != _loadable(key, given, _parent_folders(trainer, study)):
            return True
    return False


def _parent_folders(trainer: Path, study: Path) -> list[Path]:
    """Lists the folders above both files, nearest first. For a linked trainer file, those above both ends count."""
    return [*trainer.parent.resolve().parents, *trainer.resolve().parents, *study.parent.resolve().parents]


def _existing(given: str, folders: Iterable[Path]) -> list[Path]:
    found = []
    for folder in folders:
        # An unknown ~user, a loop of links, a name that is too long, or a folder that we may not read.
        with suppress(RuntimeError, OSError, ValueError):
            path = (folder / Path(given).expanduser()).resolve()
            if path.exists() and path not in found:
                found.append(path)
    return found


def _loadable(key: str, given: str, folders: list[Path]) -> Path | None:
    """Returns the first match that the trainer could load: a file, or a folder of demonstrations."""
    for path in _existing(given, folders) or _existing(given.replace("\\", "/"), folders):  # as written on Windows
        if path.is_file() or (key == "demo_path" and any(path.glob("*.demo"))):
            return path
    return None


def _how_to_find(key: str, given: str) -> str:
    fix = "give an absolute path, or set the study's working_folder to the folder where you run mlagents-learn."
    if key == "demo_path":
        return f"{fix} The path must lead to a .demo file, or to a folder of them."
    if not re.search(r"[\\/]", given):  # mlagents-learn completes a bare name only under --initialize-from
        return f"write the checkpoint's path, such as results/RUN/BEHAVIOR/{given}."
    return f"{fix} The path must lead to a .pt file."
