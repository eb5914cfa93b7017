"""Each configuration's trainer file, in its study's folder, for the commands that the report gives."""

import os
from contextlib import suppress
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.analysis import recipe
from mlagents_bench.contract import behaviors
from mlagents_bench.store.layout import TRAINERS

MARK = "# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.\n"


def _ours(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return text if (text := path.read_text("utf-8")).startswith(MARK) else None
    return None


def write(study: Path, manifest: store.Manifest) -> None:
    if os.path.lexists(folder := study / TRAINERS) and not folder.is_dir():
        return
    wanted = {study / store.trainer_file(one.name): one for one in manifest.configurations if behaviors(one.trainer)}
    for path in folder.glob("*.yaml"):
        if path not in wanted and _ours(path):
            path.unlink()
    for path, one in wanted.items():
        text, before = MARK + recipe.trainer_file(one.trainer), _ours(path)
        if text != before and (before or not os.path.lexists(path)):
            files.write_text(path, text)
