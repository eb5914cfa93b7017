"""The `environment` section of a study, which says where its player comes from."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from mlagents_bench.study.checks import Count, InputModel


def _check_pin(package: str) -> str:
    compact = package.replace(" ", "")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*==[0-9][\w.!+]*", compact):
        raise ValueError("must pin one release, such as pygame==2.6.1")
    return compact


def _check_characters(path: str) -> str:
    if "\0" in path:
        raise ValueError("must be a valid path (between double quotes, YAML reads a backslash as an escape)")
    return path


def _check_home(path: str) -> str:
    try:
        Path(path).expanduser()
    except RuntimeError:
        raise ValueError("must name an existing user after the ~") from None
    return path


FileName = Annotated[str, AfterValidator(_check_characters)]
Location = Annotated[FileName, AfterValidator(_check_home)]
Example = Literal["rollerball", "sidescroller"]
SOURCES = ("example", "build", "unity_project", "gymnasium")
REQUIRED_SOURCE = {
    "scene": "unity_project",
    **dict.fromkeys(("arguments", "packages", "files", "max_episode_steps"), "gymnasium"),
}


class EnvironmentKeys(InputModel):
    """Any of the keys of `environment`. A configuration may give only those that it changes."""

    example: Example | None = None
    """A scene that comes with mlagents-bench."""
    build: Location | None = None
    """A player built for this operating system: its executable or its folder."""
    unity_project: Location | None = None
    """The folder of a Unity project. mlagents-bench builds a player from it."""
    gymnasium: (
        Annotated[str, Field(min_length=1), AfterValidator(_check_characters), AfterValidator(_check_home)] | None
    ) = None
    """A Gymnasium environment: a registered id such as CartPole-v1, or your own class as FILE.py:CLASS."""
    arguments: dict[str, JsonValue] | None = None
    """With gymnasium: keyword arguments for the environment's constructor."""
    packages: list[Annotated[str, AfterValidator(_check_pin)]] | None = None
    """With gymnasium: every extra package that it needs, including dependencies, such as [pygame==2.6.1]."""
    files: list[FileName] | None = None
    """With gymnasium: the files or folders that the environment reads, relative to its Python file."""
    max_episode_steps: Count | None = None
    """With gymnasium: truncate an episode after this many steps. It replaces a registered id's own limit."""
    scene: str | None = None
    """With unity_project: the scene to build, such as Assets/Main.unity. Default: the scenes in Build Settings."""


class Environment(EnvironmentKeys):
    """A complete environment: exactly one source of the player, and the keys that go with that source."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(exclude_none=True)
        if sum(source in given for source in SOURCES) != 1:
            raise ValueError("must have exactly one of the keys example, build, unity_project and gymnasium")
        for key, source in REQUIRED_SOURCE.items():
            if key in given and source not in given:
                hint = " (a Unity agent has its own Max Step)" if key == "max_episode_steps" else ""
                raise ValueError(f"`{key}` can only be used together with `{source}`{hint}")
        return self
