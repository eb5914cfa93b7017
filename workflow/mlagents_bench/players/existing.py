"""A Linux player that the user built: any executable that speaks the protocol, with the folder that it lies in."""

import itertools
import os
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import Stop
from mlagents_bench.players.player import Player

MOST_FILES = 100_000
GRPC_LIBRARY = "libgrpc_csharp_ext.x64.so"
HERE = ", and this host runs Linux"
REBUILD = "build the game for Linux (Build Profiles > Linux), or give its folder as unity_project."
MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Unusable(Exception):
    """The cause and the fix."""


def find(path: Path, not_the_player: list[Path]) -> Player:
    executable = locate(path)
    check(executable)
    left_out = [other.resolve() for other in not_the_player]
    content = _content(executable.parent, left_out)
    return Player(
        engine="unity" if is_unity(executable.parent) else "custom",
        label=executable.name,
        digest=files.digest([executable.name, files.digest_files(content)]),
        folder=executable.parent,
        executable=executable.name,
        left_out=left_out,
        signature=_signature(content),
    )


def is_unity(folder: Path) -> bool:
    return (folder / "UnityPlayer.so").exists()


def is_project(folder: Path) -> bool:
    return os.path.isdir(folder / "ProjectSettings")  # noqa: PTH112  (Path raises on a long name)


def data_folder(executable: Path) -> Path:
    return executable.with_name(f"{executable.name.removesuffix('.x86_64')}_Data")


def locate(path: Path) -> Path:
    # mlagents-learn takes a build's name without its suffix, so users write it that way.
    named = [path, *(Path(f"{path}{suffix}") for suffix in (".x86_64", ".exe", ".app"))]
    if not (found := next((candidate.resolve() for candidate in named if candidate.exists()), None)):
        raise Unusable(f"there is no file or folder {path}", "give a path relative to the study.")
    if not found.is_dir():
        return found
    inside = sorted(found.iterdir())
    programs = [p for p in inside if p.is_file() and ".so" not in p.suffixes and _start(p)[:2] in (b"#!", b"\x7fE")]
    programs = [p for p in programs if p.suffix != ".debug"]
    if len(programs) > 1:
        likely = [p for p in programs if p.suffix == ".x86_64" or data_folder(p).is_dir()]
        programs = likely or [p for p in programs if os.access(p, os.X_OK)] or programs
    if len(programs) == 1:
        return programs[0]
    if programs:
        names = ", ".join(program.name for program in programs[:5])
        raise Unusable(f"{found} holds several executables ({names})", "name the player's executable itself.")
    if found.suffix == ".app" or any(p.suffix == ".app" for p in inside):
        raise Unusable(f"{found} is a macOS build{HERE}", REBUILD)
    if any(p.suffix == ".exe" for p in inside):
        raise Unusable(f"{found} is a Windows build{HERE}", REBUILD)
    if is_project(found):
        raise Unusable(f"{found} is a Unity project and not a build", "write unity_project in place of build.")
    raise Unusable(f"{found} holds no executable", "name the folder that Unity built the player into.")


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(256)


def check(executable: Path) -> None:
    start = _start(executable)
    if start.startswith(b"MZ"):
        raise Unusable(f"{executable} is a Windows build{HERE}", REBUILD)
    if start.startswith(MACH_O):
        raise Unusable(f"{executable} is a macOS build{HERE}", REBUILD)
    if start.startswith(b"#!") and start.endswith(b"\r\n"):
        raise Unusable(f"{executable} is a script with Windows line ends", "save it with Unix (LF) line ends.")
    if not os.access(executable, os.X_OK):
        fix = "run chmod +x on it. Zip files lose the bit; tar files keep it."
        raise Unusable(f"{executable} has no execute bit", fix)
    if not is_unity(executable.parent):
        return
    if (executable.parent / "GameAssembly.so").exists():
        fix = "set Player Settings > Scripting Backend to Mono, and build again."
        raise Unusable(f"{executable} is an IL2CPP build, and ML-Agents trains only with Mono", fix)
    # A script beside UnityPlayer.so is a wrapper, whose name says nothing of the data folder's.
    wrapper = start.startswith(b"#!") and executable.suffix != ".x86_64" and any(executable.parent.glob("*_Data"))
    if not wrapper and not data_folder(executable).is_dir():
        fix = "copy the whole build folder, and give the executable and its _Data folder the same name."
        raise Unusable(f"the folder {data_folder(executable).name} is missing beside {executable}", fix)


def _content(folder: Path, left_out: list[Path]) -> dict[str, Path]:
    def skip(path: Path) -> bool:
        written_by_player = path.name == "Timers" and path.parent.name == "ML-Agents"
        return path in left_out or path.name.startswith(".") or written_by_player or (path / store.WORK).is_dir()

    content = dict(itertools.islice(files.walk(folder, skip), MOST_FILES + 1))
    if len(content) > MOST_FILES:
        raise Unusable(f"{folder} holds more than {MOST_FILES:,} files", "put the player in a folder of its own.")
    return content


def _signature(content: dict[str, Path]) -> str:
    return files.digest({name: (path.stat().st_size, path.stat().st_mtime_ns) for name, path in content.items()})


def check_unchanged(player: Player) -> None:
    """A run must not be filed under the hash of a build that has since been replaced."""
    if player.signature and player.signature != _signature(_content(player.folder, player.left_out)):
        raise Stop(f"The player in {player.folder} changed during the study.\nFix: run the command again.")
