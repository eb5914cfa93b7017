"""Changes several files of one folder together, on any file system.

They are written into a scratch folder, whose renaming is the one step that makes the change. They then move to their
places. A reader looks in that folder first, so it sees all of the change even if the writer was killed half-way.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

ARRIVING = ".arriving"
ABANDONED_SECONDS = 600  # a younger scratch folder may be another command's


def path(folder: Path, name: str) -> Path:
    """Where to read a file."""
    return folder / ARRIVING / name if (folder / ARRIVING / name).exists() else folder / name


def write(folder: Path, contents: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{ARRIVING}-*"):
        with suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{ARRIVING}-", dir=folder) as scratch:
        (staged := Path(scratch, "files")).mkdir()
        for name, content in contents.items():
            with (staged / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep the renaming and lose the contents
        _settle(folder)
        staged.rename(folder / ARRIVING)
    _settle(folder)


def _settle(folder: Path) -> None:
    for file in sorted((folder / ARRIVING).glob("*")):
        with suppress(FileNotFoundError):  # another command is settling too
            file.replace(folder / file.name)
    with suppress(FileNotFoundError):
        (folder / ARRIVING).rmdir()
