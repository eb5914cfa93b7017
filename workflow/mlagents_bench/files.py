"""Writing files whole, and naming things by their content."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mlagents_bench.errors import bad_input


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield part
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole(path) as part:
        part.write_text(text, encoding="utf-8", newline="\n")


def json_text(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, data: object) -> None:
    write_text(path, json_text(data))


def check_folder(folder: Path, option: str) -> None:
    """Refuses what neither is a folder nor can become one."""
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not path.is_dir():
            cause = "is a link that loops, or leads to no folder" if path.is_symlink() else "is not a folder"
            raise bad_input(path, option, cause, "name a folder, new or existing.")


def way(path: Path, start: Path) -> str:
    """With forward slashes. It is relative, except to another drive of Windows."""
    with suppress(ValueError):
        path = Path(os.path.relpath(path, start))
    return path.as_posix()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def legible(text: str) -> str:
    """Text from a file's name, which need not be valid Unicode, as it can be stored."""
    return os.fsencode(text).decode(errors="replace")


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(files: Mapping[str, Path]) -> str:
    """Depends on the names given and on the contents, and not on where the files lie."""
    contents = {}
    for name, path in files.items():
        with path.open("rb") as file:
            contents[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(contents)


def walk(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[tuple[str, Path]]:
    """Each file under a folder with its relative name, in a fixed order. Links are followed, but not in circles."""

    def visit(here: Path, above: frozenset[Path]) -> Iterator[tuple[str, Path]]:
        for path in sorted(here.iterdir()):
            if path.name == "__pycache__" or skip(path):
                continue
            if path.is_file():
                yield path.relative_to(folder).as_posix(), path
            elif path.is_dir() and path.resolve() not in above:
                yield from visit(path, above | {path.resolve()})

    return visit(folder, frozenset([folder.resolve()]))
