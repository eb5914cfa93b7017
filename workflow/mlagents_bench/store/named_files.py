"""Keeps copies of the checkpoints and demonstrations that a study's trainer files name.

A stored trainer file refers to each as files/<hash>. With the copies, the report's commands start from the files that
were measured, even after the user has moved the originals or trained them further.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlagents_bench.store.layout import TRAINERS
from mlagents_bench.study.named_files import replace_paths

BY_CONTENT = re.compile(r"files/[0-9a-f]{16,}(\.[^./\\]*)?")


def keep(study: Path, named: dict[str, Path]) -> None:
    """Copies files and folders into the study's folder. `named` maps each files/<hash> name to its source."""
    for name, source in named.items():
        copy = study / TRAINERS / name
        if not BY_CONTENT.fullmatch(name) or copy.exists():
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=copy.parent) as scratch:
            staged = Path(scratch, "copy")
            if source.is_dir():  # ML-Agents reads only these, and the folder may hold much else
                staged.mkdir()
                for demonstration in source.glob("*.demo"):
                    shutil.copyfile(demonstration, staged / demonstration.name)
            else:
                shutil.copyfile(source, staged)
            if not copy.exists():  # another run may have been quicker
                staged.replace(copy)


def located(settings: dict[str, Any], study: Path, shown_as: Path) -> dict[str, Any]:
    """Replaces each files/<hash> name with the path of its copy, writing the study's folder as `shown_as`.

    If there is no copy, as in a published site, the path is a placeholder such as YOUR_INIT_PATH.
    """

    def path_of_copy(key: str, name: str) -> str:
        if not BY_CONTENT.fullmatch(name):
            return name
        if (study / TRAINERS / name).exists():
            return (shown_as / TRAINERS / name).as_posix()
        return f"YOUR_{key.upper()}"

    return replace_paths(settings, path_of_copy)
