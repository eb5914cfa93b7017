"""Decides which fixed opponent a study's saved models play against in evaluation."""

import os
from pathlib import Path
from typing import NamedTuple

from mlagents_bench import files
from mlagents_bench.contract import MLAGENTS, RANDOM, UNTRAINED, Settings, behaviors, uses_self_play
from mlagents_bench.store import sidecar_files
from mlagents_bench.study import trainers
from mlagents_bench.study.yamlfile import Document

KEYS = ["evaluation", "opponent"]


class Opponent(NamedTuple):
    """`random`, `untrained`, or a user's model. A model is named by its content's hash, so it may be moved."""

    name: str
    path: Path | None = None

    @property
    def kind(self) -> str:
        """What the tables and the report call it. It never holds a path."""
        return "model" if self.path else self.name


def resolve(given: str | None, trainer_settings: list[Settings], document: Document) -> Opponent | None:
    """Returns the opponent for all configurations, whose resolved trainer files are `trainer_settings`.

    If the study names none, it is the random one as soon as any configuration trains by self-play.
    """
    if given is None:
        return Opponent(RANDOM) if any(map(uses_self_play, trainer_settings)) else None
    for settings in trainer_settings:
        trainer = trainers.trainer_for(behaviors(settings)[0])
        if trainer.name != MLAGENTS:
            raise document.error(KEYS, f"{trainer.title} cannot train teams, so it has no opponent", "remove this key.")
    if given in (RANDOM, UNTRAINED):
        return Opponent(given)
    path = (document.path.parent / Path(given).expanduser()).resolve()
    return Opponent(f"files/{files.digest_files(_models(path, given, document))}", path)


def _models(path: Path, given: str, document: Document) -> dict[str, Path]:
    """Lists the model at `path`, or those in that folder by name."""
    fix = f"give {RANDOM}, {UNTRAINED}, the path of a .onnx file, or that of a folder with one for each behavior."
    if os.path.isdir(path):  # noqa: PTH112  (Path raises on a long name)
        models = {one.name: one for one in sorted(path.glob("*.onnx")) if not sidecar_files.is_sidecar(one)}
    elif os.path.isfile(path):  # noqa: PTH113
        models = {"": path} if given.lower().endswith(".onnx") else {}
    else:
        raise document.error(KEYS, f"{given!r} does not exist", fix)
    if not models:
        raise document.error(KEYS, f"{given!r} holds no .onnx model", fix)
    for model in models.values():
        start = sidecar_files.head(model)
        problem = sidecar_files.placeholder_problem(model, start) or (None if start else "is empty or cannot be read")
        if problem:
            raise document.error(KEYS, f"{model} {problem}", "give the model itself.")
    return models
