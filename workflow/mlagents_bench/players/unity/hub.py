"""Finds the Editor of a project's version, where Unity Hub has installed it or has been shown it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from mlagents_bench import files
from mlagents_bench.players.existing import Unusable
from mlagents_bench.runtimes import gameci

ODD_FILE = (OSError, ValueError, TypeError, KeyError)  # the Hub's own, which nothing obliges it to keep as they are


def local_editor(version: str) -> Path | None:
    if named := os.environ.get("UNITY_EDITOR"):
        if not (Path(named).is_file() and os.access(named, os.X_OK)):
            raise Unusable(f"UNITY_EDITOR names {named}, which is no executable", "set it to .../Editor/Unity.")
        return Path(named).resolve()
    return next((path for path in (*_known_to_hub(version), Path(gameci.EDITOR)) if os.path.isfile(path)), None)  # noqa: PTH113


def _known_to_hub(version: str) -> Iterator[Path]:
    inside = Path(version, "Editor", "Unity")
    yield Path.home() / "Unity" / "Hub" / "Editor" / inside
    for settings in map(platformdirs.user_config_path, ("unityhub", "UnityHub")):  # its releases differ
        with suppress(*ODD_FILE):  # Preferences > Installs
            if folder := files.read_json(settings / "secondaryInstallPath.json"):
                yield Path(folder) / inside
        with suppress(*ODD_FILE):  # Installs > Locate
            for editor in files.read_json(settings / "editors-v2.json")["data"]:
                places = [editor["location"]] if isinstance(editor["location"], str) else editor["location"]
                yield from (Path(place) for place in places if editor["version"] == version)
