"""A study's `environment`: where its player comes from."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from mlagents_bench.study.checks import Count, Model


def _pinned(package: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*==[0-9][\w.!+]*", compact := package.replace(" ", "")):
        raise ValueError("should pin one release, such as pygame==2.6.1")
    return compact


def _possible(path: str) -> str:
    if "\0" in path:
        raise ValueError("should be a path (between double quotes, a backslash starts an escape)")
    return path


def _with_home(path: str) -> str:
    try:
        Path(path).expanduser()
    except RuntimeError:
        raise ValueError("should be a path, in which ~NAME is the home of a user of this host") from None
    return path


FileName = Annotated[str, AfterValidator(_possible)]
Location = Annotated[FileName, AfterValidator(_with_home)]
Example = Literal["rollerball", "sidescroller"]
SOURCES = ("example", "build", "unity_project", "gymnasium")
BELONGS_TO = {"scene": "unity_project"}
BELONGS_TO |= dict.fromkeys(("arguments", "packages", "files", "max_episode_steps"), "gymnasium")


class EnvironmentKeys(Model):
    example: Example | None = None
    """A scene that comes with mlagents-bench."""
    build: Location | None = None
    """A player for this system: its executable or its folder."""
    unity_project: Location | None = None
    """A Unity project's folder, which is built headlessly."""
    gymnasium: Annotated[str, Field(min_length=1), AfterValidator(_possible), AfterValidator(_with_home)] | None = None
    """A Gymnasium environment: a registered id such as CartPole-v1, or a class of your own as FILE.py:CLASS."""
    arguments: dict[str, JsonValue] | None = None
    """With gymnasium: the keyword arguments of its constructor."""
    packages: list[Annotated[str, AfterValidator(_pinned)]] | None = None
    """With gymnasium: each further package that it needs, dependencies too, such as [pygame==2.6.1]."""
    files: list[FileName] | None = None
    """With gymnasium: the files or folders that it reads, relative to its own file."""
    max_episode_steps: Count | None = None
    """With gymnasium: the steps after which an episode is truncated. It replaces a registered id's own limit."""
    scene: str | None = None
    """With unity_project: the scene to build, such as Assets/Main.unity. By default, those of its build settings."""


class Environment(EnvironmentKeys):
    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(exclude_none=True)
        if sum(source in given for source in SOURCES) != 1:
            raise ValueError("should hold exactly one of example, build, unity_project and gymnasium")
        for key, source in BELONGS_TO.items():
            if key in given and source not in given:
                hint = " (a Unity agent has its own Max Step)" * (key == "max_episode_steps")
                raise ValueError(f"should hold {key} only beside {source}{hint}")
        return self
