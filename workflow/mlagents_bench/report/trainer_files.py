"""Writes the trainer files that the report's commands name, into their study's folder."""

import copy
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_bench import files, store
from mlagents_bench.contract import behaviors
from mlagents_bench.report.train_command import trainer_yaml
from mlagents_bench.store import named_files
from mlagents_bench.store.layout import TRAINERS
from mlagents_bench.study import trainers

MARK = "# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.\n"


class TrainerVariant(NamedTuple):
    """A configuration's trainer file with one setting changed, in each behavior that has the value `was`."""

    configuration: str
    setting: str
    was: float | None
    value: float


def _is_ours(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.read_text("utf-8").startswith(MARK)
    return False


def _changed(trainer: dict[str, Any], variant: TrainerVariant) -> dict[str, Any]:
    trainer = copy.deepcopy(trainer)
    value = int(variant.value) if float(variant.value).is_integer() else variant.value
    for settings in behaviors(trainer):
        if variant.setting == "max_steps":
            if settings.get("max_steps") == variant.was:
                settings["max_steps"] = value
        elif trainers.amount(settings, variant.setting) == variant.was:
            settings.setdefault("trainer_type", "ppo")  # ML-Agents refuses hyperparameters without it
            settings.setdefault("hyperparameters", {})[variant.setting] = value
    return trainer


def write(study: Path, manifest: store.Manifest, variants: dict[str, TrainerVariant]) -> None:
    """Writes each configuration's trainer file, and `variants` by their paths. A file without MARK is left alone."""
    folder = study / TRAINERS
    if os.path.lexists(folder) and not folder.is_dir():
        return
    known = {one.name: one.trainer for one in manifest.configurations if behaviors(one.trainer)}
    wanted = {study / store.trainer_file(name): trainer for name, trainer in known.items()}
    wanted |= {study / file: _changed(known[one.configuration], one) for file, one in variants.items()}
    for path in folder.glob("*.yaml"):
        if path not in wanted and _is_ours(path):
            path.unlink()
    for path, trainer in wanted.items():
        text = MARK + trainer_yaml(named_files.located(trainer, study, shown_as=study.resolve()))
        if not os.path.lexists(path) or (_is_ours(path) and path.read_text("utf-8") != text):
            files.write_text(path, text)
