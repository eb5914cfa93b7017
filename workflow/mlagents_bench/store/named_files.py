"""A study's own copies of the checkpoints and demonstrations that its trainer files name.

A stored trainer file calls each by its content, as files/<hash>. The copies make the report's commands train from
what was measured, also after the user's own file has been moved or trained further.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlagents_bench.store.layout import TRAINERS
from mlagents_bench.study.named_files import KEYS

BY_CONTENT = re.compile(r"files/[0-9a-f]{16,}(\.[^./\\]*)?")


def keep(study: Path, named: dict[str, Path]) -> None:
    """`named` has each file or folder under the name that the trainer file gives it."""
    for name, source in named.items():
        if not BY_CONTENT.fullmatch(name) or (copy := study / TRAINERS / name).exists():
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=copy.parent) as scratch:
            whole = Path(scratch, "copy")
            if source.is_dir():  # ML-Agents reads only these, and the folder may hold much else
                whole.mkdir()
                for demonstration in source.glob("*.demo"):
                    shutil.copyfile(demonstration, whole / demonstration.name)
            else:
                shutil.copyfile(source, whole)
            if not copy.exists():  # another run may have been quicker
                whole.replace(copy)


def located(settings: dict[str, Any], study: Path, shown_as: Path) -> dict[str, Any]:
    """The settings with the path of each copy, from the study's folder `shown_as`.

    Where there is no copy, as in a published site, a placeholder such as YOUR_INIT_PATH stands for it.
    """
    found = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            value = located(value, study, shown_as)
        elif key in KEYS and isinstance(value, str) and BY_CONTENT.fullmatch(value):
            is_kept = (study / TRAINERS / value).exists()
            value = (shown_as / TRAINERS / value).as_posix() if is_kept else f"YOUR_{key.upper()}"
        found[key] = value
    return found
