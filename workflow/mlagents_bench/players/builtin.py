"""The built-in player. Building it copies its sources, so that editing them cannot change a study under way."""

import shutil
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.players.player import Player

EXECUTABLE = "player"


def _sources(example: str) -> dict[str, Path]:
    return dict(files.walk(assets.BUILTIN_PLAYER)) | {"scene.json": Player.scene_file(example)}


def find(example: str) -> Player:
    digest = files.digest_files(_sources(example))
    return Player(
        engine="builtin",
        label=example,
        digest=digest,
        folder=assets.cache() / "players" / digest,
        executable=EXECUTABLE,
        example=example,
        no_editor="needs Unity",
    )


def build(example: str, folder: Path) -> None:
    for name, source in _sources(example).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / EXECUTABLE).chmod(0o755)
