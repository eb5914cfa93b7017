"""Finds a local Unity Editor of a given version, in the places that Unity Hub knows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from mlagents_bench import files
from mlagents_bench.errors import Unusable
from mlagents_bench.runtimes import gameci
from mlagents_bench.system import host

HUB_FILE_ERRORS = (OSError, ValueError, TypeError, KeyError)  # the Hub's file formats are undocumented
# The Editor's executable, relative to the folder of its version.
EXECUTABLES = {
    host.LINUX: "Editor/Unity",
    host.WINDOWS: "Editor/Unity.exe",
    host.MACOS: "Unity.app/Contents/MacOS/Unity",
}


def local_editor(version: str) -> Path | None:
    """Returns the Editor that UNITY_EDITOR names, or else an installed one of that version, or else None."""
    if named := os.environ.get("UNITY_EDITOR"):
        path = _program(named)
        if not (path.is_file() and os.access(path, os.X_OK)):
            fix = f"set it to .../{EXECUTABLES[host.SYSTEM]}."
            raise Unusable(f"UNITY_EDITOR names {named}, which is not an executable", fix)
        return path.resolve()
    return next((path for path in (*_known_to_hub(version), Path(gameci.EDITOR)) if os.path.isfile(path)), None)  # noqa: PTH113


def _program(place: str) -> Path:
    return Path(place, "Contents", "MacOS", "Unity") if Path(place).suffix == ".app" else Path(place)


def _applications() -> Path:
    if host.SYSTEM == host.WINDOWS:
        return Path(os.environ.get("PROGRAMW6432", "C:/Program Files"))
    return Path("/Applications") if host.SYSTEM == host.MACOS else Path.home()


def _known_to_hub(version: str) -> Iterator[Path]:
    inside = Path(version, EXECUTABLES[host.SYSTEM])
    yield _applications() / "Unity" / "Hub" / "Editor" / inside
    for name in ("unityhub", "UnityHub"):  # the folder's name depends on the Hub's version
        settings = platformdirs.user_config_path(name, appauthor=False, roaming=True)
        with suppress(*HUB_FILE_ERRORS):  # Preferences > Installs
            if folder := files.read_json(settings / "secondaryInstallPath.json"):
                yield Path(folder) / inside
        with suppress(*HUB_FILE_ERRORS):  # Installs > Locate
            for editor in files.read_json(settings / "editors-v2.json")["data"]:
                places = [editor["location"]] if isinstance(editor["location"], str) else editor["location"]
                yield from (_program(place) for place in places if editor["version"] == version)
