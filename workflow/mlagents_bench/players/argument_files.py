"""The files that a player's arguments name. They decide what it does, so their content is part of a run's identity."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.players import existing
from mlagents_bench.players.player import Player

SEPARATORS = r"[=,;@]|file://"  # as in --level=PATH, or a list of paths


class ArgumentFiles:
    """Hashes each once, however many configurations name it."""

    def __init__(self, folders: list[Path], not_read: list[Path]) -> None:
        """A relative path is looked for in each of `folders`. `not_read` are the study's own files and its results."""
        self._folders = folders
        self._not_read = [path.resolve() for path in not_read]
        self._digests: dict[Path, str] = {}

    def digest(self, player: Player, arguments: Any) -> str | None:
        """None if they name no file. `arguments` is a player's list, or a Gymnasium environment's mapping."""
        contents = [self._digest_of(path) for path in self._named(player, arguments)]
        return files.digest(contents) if contents else None

    def _named(self, player: Player, arguments: Any) -> Iterator[Path]:
        is_own_build = player.signature is not None
        folders = [*self._folders, player.folder] if is_own_build else self._folders
        hashed = {path.resolve() for path in player.gym.files.values()} if player.gym else set()
        names = (name for text in _texts(arguments) for name in _possible_paths(text))
        # os.path's functions take any text, where Path's raise on one that is too long for a name.
        paths = (os.path.join(folder, os.path.expanduser(name)) for name in names for folder in folders)  # noqa: PTH111, PTH118
        for path in dict.fromkeys(Path(path).resolve() for path in paths if os.access(path, os.R_OK)):
            is_in_player = path in hashed or (is_own_build and path.is_relative_to(player.folder))
            is_ours = any(own.is_relative_to(path) or path.is_relative_to(own) for own in self._not_read)
            if (path.is_file() or path.is_dir()) and not is_in_player and not is_ours:
                yield path

    def _digest_of(self, path: Path) -> str:
        if path not in self._digests:
            content = {"": path}
            if path.is_dir():
                found = files.walk(path, lambda inner: existing.is_bookkeeping(inner) or not os.access(inner, os.R_OK))
                content = dict(itertools.islice(found, existing.MOST_FILES))
            self._digests[path] = files.digest_files(content)
        return self._digests[path]


def _texts(arguments: Any) -> Iterator[str]:
    if isinstance(arguments, str):
        yield arguments
    elif isinstance(arguments, list | dict):
        for item in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _texts(item)


def _possible_paths(argument: str) -> list[str]:
    parts = [argument, argument.partition("=")[2], *re.split(SEPARATORS, argument)]
    return [part for part in dict.fromkeys(parts) if part and "\0" not in part]
