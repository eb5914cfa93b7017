"""A player, wherever it comes from, is a folder with an executable in it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from mlagents_bench import assets


class UnitySource(BaseModel):
    project: Path
    version: str
    digest: str  # of the project, whichever scene is built
    arguments: list[str]  # tell our Editor scripts the scene
    editor: Path | None  # a local Editor; without one, GameCI's image builds


class GymSource(BaseModel):
    scene: dict[str, Any]  # what the built-in player makes it from
    files: dict[str, Path]
    packages: list[str]


class Player(BaseModel):
    engine: Literal["builtin", "unity", "custom"]
    label: str  # for tables: holds no path
    digest: str
    folder: Path
    executable: str
    example: str | None = None
    unity: UnitySource | None = None
    gym: GymSource | None = None
    no_editor: str | None = None  # why `mode: editor` cannot run here
    # For a player that the user built: what in its folder is not part of it, and how the rest stood when it was hashed.
    left_out: list[Path] = []
    signature: str | None = None

    @staticmethod
    def scene_file(example: str) -> Path:
        return assets.SCENES / f"{example}.json"

    @property
    def is_built(self) -> bool:
        return (self.folder / self.executable).exists()
