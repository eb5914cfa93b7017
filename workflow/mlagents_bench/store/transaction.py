"""Replaces several files of one folder atomically, on any file system.

The files are written to a temporary folder. Renaming that folder to `.arriving` commits the change. The files are then
moved to their places. Readers look in `.arriving` first, so they see the whole change even if the writer was killed.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

ARRIVING = ".arriving"
ABANDONED_SECONDS = 600  # a newer temporary folder may belong to a command that is still running


def path(folder: Path, name: str) -> Path:
    """Returns the path from which to read the latest committed version of a file."""
    return folder / ARRIVING / name if (folder / ARRIVING / name).exists() else folder / name


def write(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Replaces the files in `contents`, by name, all together or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{ARRIVING}-*"):
        with suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{ARRIVING}-", dir=folder) as scratch:
        staged = Path(scratch, "files")
        staged.mkdir()
        for name, content in contents.items():
            with (staged / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep the renaming and lose the contents
        _move_into_place(folder)
        staged.rename(folder / ARRIVING)
    _move_into_place(folder)


def _move_into_place(folder: Path) -> None:
    for file in sorted((folder / ARRIVING).glob("*")):
        with suppress(FileNotFoundError):  # another command may be moving them too
            file.replace(folder / file.name)
    with suppress(FileNotFoundError):
        (folder / ARRIVING).rmdir()
