"""The `environment` section of a study, which says where its player comes from."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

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


def _check_behavior_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,100}", name):
        raise ValueError("must be a name of letters, digits, _ and -")
    return name


def _as_list_of_text(agents: object) -> object:
    """One name may stand for a list of one. An environment may number its agents, which YAML reads as integers."""
    listed = agents if isinstance(agents, list) else [agents]
    return [str(name) if type(name) is int else name for name in listed]


FileName = Annotated[str, AfterValidator(_check_characters)]
Location = Annotated[FileName, AfterValidator(_check_home)]
Example = Literal["rollerball", "sidescroller"]
PythonSource = Annotated[str, Field(min_length=1), AfterValidator(_check_characters), AfterValidator(_check_home)]
Agents = Annotated[list[str], Field(min_length=1), BeforeValidator(_as_list_of_text, list[str | int] | str | int)]
BehaviorName = Annotated[str, AfterValidator(_check_behavior_name)]
LIBRARIES = {"gymnasium": "Gymnasium", "pettingzoo": "PettingZoo"}  # the sources that are Python code, and their titles
SOURCES = ("example", "build", "unity_project", *LIBRARIES)
REQUIRED_SOURCES = {
    "scene": ("unity_project",),
    **dict.fromkeys(("arguments", "packages", "files", "max_episode_steps"), tuple(LIBRARIES)),
    **dict.fromkeys(("teams", "behaviors"), ("pettingzoo",)),
}


class EnvironmentKeys(InputModel):
    """Any of the keys of `environment`. A configuration may give only those that it changes."""

    example: Example | None = None
    """A scene that comes with mlagents-bench."""
    build: Location | None = None
    """A player built for this operating system: its executable or its folder."""
    unity_project: Location | None = None
    """The folder of a Unity project. mlagents-bench builds a player from it."""
    gymnasium: PythonSource | None = None
    """A Gymnasium environment: a registered id such as CartPole-v1, or your own class as FILE.py:CLASS."""
    pettingzoo: PythonSource | None = None
    """A PettingZoo environment: a module such as mpe2.simple_spread_v3, or your own FILE.py or FILE.py:CLASS."""
    arguments: dict[str, JsonValue] | None = None
    """With gymnasium or pettingzoo: keyword arguments for the environment's constructor."""
    packages: list[Annotated[str, AfterValidator(_check_pin)]] | None = None
    """With gymnasium or pettingzoo: extra packages to install, and their dependencies, such as [pygame==2.6.1]."""
    files: list[FileName] | None = None
    """With gymnasium or pettingzoo: the files or folders that the environment reads, relative to its Python file."""
    max_episode_steps: Count | None = None
    """With gymnasium or pettingzoo: truncate an episode after this many steps."""
    teams: Annotated[list[Agents], Field(min_length=1)] | None = None
    """With pettingzoo: the agents of each team, by name or by pattern, such as [red_*, [blue_0, blue_1]]."""
    behaviors: Annotated[dict[BehaviorName, Agents], Field(min_length=1)] | None = None
    """With pettingzoo: each behavior's name, and the agents that share its policy, such as {Archer: archer_*}."""
    scene: str | None = None
    """With unity_project: the scene to build, such as Assets/Main.unity. Default: the scenes in Build Settings."""


class Environment(EnvironmentKeys):
    """A complete environment: exactly one source of the player, and the keys that go with that source."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_dump(exclude_none=True)
        if sum(source in given for source in SOURCES) != 1:
            raise ValueError(f"must have exactly one of the keys {', '.join(SOURCES[:-1])} and {SOURCES[-1]}")
        for key, sources in REQUIRED_SOURCES.items():
            if key in given and given.keys().isdisjoint(sources):
                hint = " (a Unity agent has its own Max Step)" if key == "max_episode_steps" else ""
                raise ValueError(f"`{key}` can only be used together with `{'` or `'.join(sources)}`{hint}")
        return self
