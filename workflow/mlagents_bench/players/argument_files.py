"""Hashes the files that a player's arguments name. They affect the run, so they are part of its identity."""

import itertools
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.players import existing
from mlagents_bench.players.player import Player

SEPARATORS = r"[=,;@]|file://"  # as in --level=PATH, or a list of paths


class ArgumentFiles:
    """Finds and hashes the files that arguments name. It hashes each once, however many configurations name it."""

    def __init__(self, folders: list[Path], ignored: list[Path]) -> None:
        """A relative path is tried in each of `folders`. `ignored` are the study file and its results."""
        self._folders = folders
        self._ignored = [path.resolve() for path in ignored]
        self._digest_of = cache(_digest_of)

    def digest(self, player: Player, arguments: Any) -> str | None:
        """Hashes the files named by any text in `arguments`, at any depth. Returns None if there are none."""
        contents = [self._digest_of(path) for path in self._named(player, arguments)]
        return files.digest(contents) if contents else None

    def _named(self, player: Player, arguments: Any) -> Iterator[Path]:
        is_own_build = player.signature is not None
        folders = [*self._folders, player.folder] if is_own_build else self._folders
        hashed = {path.resolve() for path in player.gym.files.values()} if player.gym else set()
        names = (name for text in _texts(arguments) for name in _possible_paths(text))
        # os.path accepts any text, whereas Path raises on a name that is too long.
        paths = (os.path.join(folder, os.path.expanduser(name)) for name in names for folder in folders)  # noqa: PTH111, PTH118
        for path in dict.fromkeys(Path(path).resolve() for path in paths if os.access(path, os.R_OK)):
            is_in_player = path in hashed or (is_own_build and path.is_relative_to(player.folder))
            is_ignored = any(own.is_relative_to(path) or path.is_relative_to(own) for own in self._ignored)
            if (path.is_file() or path.is_dir()) and not is_in_player and not is_ignored:
                yield path


def _digest_of(path: Path) -> str:
    if not path.is_dir():
        return files.digest_files({"": path})
    found = files.walk(path, lambda inner: existing.is_tool_file(inner) or not os.access(inner, os.R_OK))
    return files.digest_files(dict(itertools.islice(found, existing.MOST_FILES)))


def _texts(arguments: Any) -> Iterator[str]:
    if isinstance(arguments, str):
        yield arguments
    elif isinstance(arguments, list | dict):
        for item in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _texts(item)


def _possible_paths(argument: str) -> list[str]:
    parts = [argument, argument.partition("=")[2], *re.split(SEPARATORS, argument)]
    return [part for part in dict.fromkeys(parts) if part and "\0" not in part]
