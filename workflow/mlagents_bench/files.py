"""Writes files atomically, walks folders, and hashes data and file contents."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mlagents_bench.errors import bad_input


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write. It replaces `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text with Unix line ends, atomically."""
    with atomic_write(path) as part:
        part.write_text(text, encoding="utf-8", newline="\n")


def json_text(data: object) -> str:
    """Formats data as the JSON files in a results folder have it."""
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, data: object) -> None:
    """Writes a JSON file atomically."""
    write_text(path, json_text(data))


def check_folder(folder: Path, option: str) -> None:
    """Refuses a path that is not a folder and cannot be created as one. `option` is the flag that gave it."""
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not path.is_dir():
            cause = "is a link that loops, or leads to no folder" if path.is_symlink() else "is not a folder"
            raise bad_input(path, option, cause, "name a folder, new or existing.")


def relative_path(path: Path, start: Path) -> str:
    """Returns `path` relative to `start`, with forward slashes. On another Windows drive it stays absolute."""
    with suppress(ValueError):
        path = Path(os.path.relpath(path, start))
    return path.as_posix()


def read_json(path: Path) -> Any:
    """Reads a JSON file."""
    return json.loads(path.read_bytes())


def legible(text: str) -> str:
    """Makes a file name storable as text, by replacing any bytes that are not valid Unicode."""
    return os.fsencode(text).decode(errors="replace")


def digest(data: object) -> str:
    """Hashes JSON data to 16 hexadecimal digits. The order of keys does not matter."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def sha256(path: Path) -> str:
    """Hashes one file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_files(files: Mapping[str, Path]) -> str:
    """Hashes a set of files by the given names and their contents. Where the files are makes no difference."""
    return digest({name: sha256(path) for name, path in files.items()})


def walk(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[tuple[str, Path]]:
    """Yields the relative name and the path of each file under a folder, in sorted order.

    Links are followed, except where they loop. Files and folders for which `skip` is true are left out.
    """

    def visit(here: Path, above: frozenset[Path]) -> Iterator[tuple[str, Path]]:
        for path in sorted(here.iterdir()):
            if path.name == "__pycache__" or skip(path):
                continue
            if path.is_file():
                yield path.relative_to(folder).as_posix(), path
            elif path.is_dir() and path.resolve() not in above:
                yield from visit(path, above | {path.resolve()})

    return visit(folder, frozenset([folder.resolve()]))
