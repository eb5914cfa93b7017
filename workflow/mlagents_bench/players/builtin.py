"""The built-in player. Building it copies its sources, so editing them cannot change a study that is running."""

import shutil
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.players.player import Player

EXECUTABLE = "player"


def code() -> dict[str, Path]:
    """Lists the built-in player's source files by their relative names."""
    return dict(files.walk(assets.BUILTIN_PLAYER))


def _sources(example: str) -> dict[str, Path]:
    return code() | {"scene.json": Player.scene_file(example)}


def player(label: str, digest: str) -> Player:
    """Describes a copy of the built-in player in the cache. `digest` is the hash of what the copy will hold."""
    folder = assets.cache() / "players" / digest
    return Player(
        engine="builtin", label=label, digest=digest, folder=folder, executable=EXECUTABLE, no_editor="needs Unity"
    )


def find(example: str) -> Player:
    """Returns the built-in player for an example scene."""
    return player(example, files.digest_files(_sources(example))).model_copy(update={"example": example})


def copy(sources: dict[str, Path], folder: Path) -> None:
    """Copies source files into a folder, and marks the player's script as executable."""
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / EXECUTABLE).chmod(0o755)


def build(example: str, folder: Path) -> None:
    """Builds the player of an example scene in `folder`."""
    copy(_sources(example), folder)
