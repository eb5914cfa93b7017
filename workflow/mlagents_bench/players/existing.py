"""Finds, checks and hashes a player that the user built: any executable that speaks ML-Agents' protocol."""

import itertools
import os
from fnmatch import fnmatchcase
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import Unusable, changed_during_study
from mlagents_bench.players import platforms
from mlagents_bench.players.player import Player
from mlagents_bench.system import host

MOST_FILES = 100_000
LIBRARY_SUFFIXES = {".so", ".dll", ".dylib", ".bundle"}
# Hidden files that other tools create and change in any folder. Every other hidden file counts as part of a build.
TOOL_FILES = (
    *(".git", ".hg", ".svn", ".plastic", ".snakemake", ".venv", ".*_cache"),
    *(".idea", ".vs", ".vscode", ".*.sw?", ".DS_Store", "._*", ".nfs*"),
)


def find(path: Path, not_the_player: list[Path]) -> Player:
    """Returns the player at a path. Its hash covers the executable's whole folder, except for `not_the_player`."""
    program = locate(path)
    check(program)
    folder = program if platforms.is_bundle(program) else program.parent
    left_out = [other.resolve() for other in not_the_player]
    content = _content(folder, left_out)
    return Player(
        engine="unity" if is_unity(program) else "custom",
        label=program.name,
        digest=files.digest([program.name, files.digest_files(content)]),
        folder=folder,
        executable=str(program.relative_to(folder)),
        left_out=left_out,
        signature=_signature(content),
    )


def is_unity(program: Path) -> bool:
    """Whether a program is a Unity build."""
    return platforms.current().library(program, "UnityPlayer").exists()


def is_project(folder: Path) -> bool:
    """Whether a folder is a Unity project."""
    return os.path.isdir(folder / "ProjectSettings")  # noqa: PTH112  (Path raises on a long name)


def is_tool_file(path: Path) -> bool:
    """Whether a file belongs to version control, an editor or the operating system."""
    return path.name.startswith(".") and any(fnmatchcase(path.name, pattern) for pattern in TOOL_FILES)


def locate(path: Path) -> Path:
    """Finds the executable, or the macOS bundle, from its path, its folder, or its path without the suffix."""
    # mlagents-learn accepts a build's name without its suffix, so users write it that way.
    suffixes = [platform.suffix for platform in (platforms.current(), *platforms.PLATFORMS.values())]
    candidates = [path, *(Path(f"{path}{suffix}") for suffix in suffixes)]
    found = next((candidate.resolve() for candidate in candidates if candidate.exists()), None)
    if not found:
        raise Unusable(f"there is no file or folder {path}", "give a path relative to the study.")
    if platforms.built_for(found) is platforms.PLATFORMS[host.MACOS]:
        return next(filter(platforms.is_bundle, found.parents), found)
    return _only_program_in(found) if found.is_dir() else found


def _only_program_in(folder: Path) -> Path:
    current = platforms.current()
    all_programs = list(filter(_is_program, sorted(folder.iterdir())))
    # If all are for other systems, take one, so that `check` can say which system it is for.
    programs = [path for path in all_programs if platforms.built_for(path) in (current, None)] or all_programs[:1]
    if len(programs) > 1:
        unity_builds = [
            path for path in programs if path.suffix == current.suffix or current.data_folder(path).is_dir()
        ]
        programs = unity_builds or [path for path in programs if os.access(path, os.X_OK)] or programs
    if len(programs) == 1:
        return programs[0]
    if programs:
        names = ", ".join(program.name for program in programs[:5])
        raise Unusable(f"{folder} holds several executables ({names})", "give the path of the player's executable.")
    if is_project(folder):
        raise Unusable(f"{folder} is a Unity project and not a build", "write unity_project in place of build.")
    raise Unusable(f"{folder} holds no executable", "name the folder that Unity built the player into.")


def _is_program(path: Path) -> bool:
    if LIBRARY_SUFFIXES & set(path.suffixes) or path.suffix == ".debug" or path.name.startswith("UnityCrashHandler"):
        return False
    return platforms.is_bundle(path) or (path.is_file() and bool(platforms.built_for(path) or _is_script(path)))


def _is_script(path: Path) -> bool:
    return platforms.first_line(path).startswith(b"#!")


def check(program: Path) -> None:
    """Raises Unusable if the files alone show that this host cannot train with a program."""
    current = platforms.current()
    target = platforms.built_for(program)
    if target and target is not current:
        fix = f"build the game for {host.SYSTEM} (Build Profiles > {host.SYSTEM}), or give its folder as unity_project."
        raise Unusable(f"{program} is a {target.system} build, and this host runs {host.SYSTEM}", fix)
    shebang = platforms.first_line(program) if _is_script(program) else b""
    if host.SYSTEM == host.WINDOWS:
        if program.suffix.lower() != ".exe" and b"python" not in shebang:
            raise Unusable(f"Windows cannot start {program}", "name an .exe, or a script that starts with #!python3.")
    elif shebang.endswith(b"\r\n"):
        raise Unusable(f"{program} is a script with Windows line ends", "save it with Unix (LF) line ends.")
    executables = (program / "Contents" / "MacOS").glob("[!.]*") if program.is_dir() else [program]
    for executable in executables:
        if not os.access(executable, os.X_OK):
            fix = "run chmod +x on it. Zip archives lose this permission; tar archives keep it."
            raise Unusable(f"{executable} is not marked as executable", fix)
    if not is_unity(program):
        return
    if current.library(program, "GameAssembly").exists():
        fix = "set Player Settings > Scripting Backend to Mono, and build again."
        raise Unusable(f"{program} is an IL2CPP build, and ML-Agents trains only with Mono", fix)
    # A script in a Unity build wraps the real executable, so its name need not match the data folder's.
    is_wrapper = shebang and program.suffix != current.suffix and any(program.parent.glob("*_Data"))
    if not is_wrapper and not current.data_folder(program).is_dir():
        fix = "copy the whole build folder, and give the executable and its _Data folder the same name."
        raise Unusable(f"the folder {current.data_folder(program).name} is missing beside {program}", fix)


def check_unchanged(player: Player) -> None:
    """Raises Stop if a build has changed since it was hashed, so that no run is stored under the wrong hash."""
    if player.signature and player.signature != _signature(_content(player.folder, player.left_out)):
        raise changed_during_study(f"The player in {player.folder}")


def _content(folder: Path, left_out: list[Path]) -> dict[str, Path]:
    def skip(path: Path) -> bool:
        written_by_player = path.name == "Timers" and path.parent.name == "ML-Agents"
        return path in left_out or is_tool_file(path) or written_by_player or (path / store.WORK).is_dir()

    content = dict(itertools.islice(files.walk(folder, skip), MOST_FILES + 1))
    if len(content) > MOST_FILES:
        raise Unusable(f"{folder} holds more than {MOST_FILES:,} files", "put the player in a folder of its own.")
    return content


def _signature(content: dict[str, Path]) -> str:
    """Hashes the sizes and modification times, which is much quicker than hashing the contents."""
    return files.digest({name: (path.stat().st_size, path.stat().st_mtime_ns) for name, path in content.items()})
