"""The built-in player. Building it copies its sources, so that editing them cannot change a study under way."""

import shutil
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.players.player import Player

EXECUTABLE = "player"


def code() -> dict[str, Path]:
    return dict(files.walk(assets.BUILTIN_PLAYER))


def _sources(example: str) -> dict[str, Path]:
    return code() | {"scene.json": Player.scene_file(example)}


def player(label: str, digest: str) -> Player:
    folder = assets.cache() / "players" / digest
    return Player(
        engine="builtin", label=label, digest=digest, folder=folder, executable=EXECUTABLE, no_editor="needs Unity"
    )


def find(example: str) -> Player:
    return player(example, files.digest_files(_sources(example))).model_copy(update={"example": example})


def copy(sources: dict[str, Path], folder: Path) -> None:
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / EXECUTABLE).chmod(0o755)


def build(example: str, folder: Path) -> None:
    copy(_sources(example), folder)
