"""The trainer files that the report's commands name, in their study's folder."""

import copy
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.analysis import recipe
from mlagents_bench.contract import behaviors
from mlagents_bench.store import named_files
from mlagents_bench.store.analysis import TrainerVariant
from mlagents_bench.store.layout import TRAINERS
from mlagents_bench.study import trainers

MARK = "# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.\n"


def _ours(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return text if (text := path.read_text("utf-8")).startswith(MARK) else None
    return None


def _changed(trainer: dict[str, Any], variant: TrainerVariant) -> dict[str, Any]:
    trainer = copy.deepcopy(trainer)
    value = int(variant.value) if variant.value.is_integer() else variant.value
    for settings in behaviors(trainer):
        if variant.setting == "max_steps":
            if settings.get("max_steps") == variant.was:
                settings["max_steps"] = value
        elif trainers.amount(settings, variant.setting) == variant.was:
            settings.setdefault("trainer_type", "ppo")  # ML-Agents refuses hyperparameters without it
            settings.setdefault("hyperparameters", {})[variant.setting] = value
    return trainer


def write(study: Path, manifest: store.Manifest, variants: list[TrainerVariant]) -> None:
    if os.path.lexists(folder := study / TRAINERS) and not folder.is_dir():
        return
    known = {one.name: one.trainer for one in manifest.configurations if behaviors(one.trainer)}
    wanted = {study / store.trainer_file(name): trainer for name, trainer in known.items()}
    wanted |= {study / one.file: _changed(known[one.configuration], one) for one in variants}
    for path in folder.glob("*.yaml"):
        if path not in wanted and _ours(path):
            path.unlink()
    for path, trainer in wanted.items():
        text = MARK + recipe.trainer_file(named_files.located(trainer, study, shown_as=study.resolve()))
        before = _ours(path)
        if text != before and (before or not os.path.lexists(path)):
            files.write_text(path, text)
