"""A player that the user built: any executable that speaks the protocol, with the folder that it lies in."""

import itertools
import os
from fnmatch import fnmatchcase
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.errors import Stop
from mlagents_bench.players import kinds
from mlagents_bench.players.player import Player
from mlagents_bench.system import host

MOST_FILES = 100_000
NO_PROGRAMS = {".so", ".dll", ".dylib", ".bundle"}
# Hidden files that other programs keep in any folder, and change unasked. Every other hidden file is part of a build.
BOOKKEEPING = (
    *(".git", ".hg", ".svn", ".plastic", ".snakemake", ".venv", ".*_cache"),
    *(".idea", ".vs", ".vscode", ".*.sw?", ".DS_Store", "._*", ".nfs*"),
)


class Unusable(Exception):
    """The cause and the fix."""


def find(path: Path, not_the_player: list[Path]) -> Player:
    check(program := locate(path))
    folder = program if kinds.is_bundle(program) else program.parent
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
    return kinds.here().library(program, "UnityPlayer").exists()


def is_project(folder: Path) -> bool:
    return os.path.isdir(folder / "ProjectSettings")  # noqa: PTH112  (Path raises on a long name)


def locate(path: Path) -> Path:
    """The executable, or the macOS bundle."""
    here = kinds.here()
    # mlagents-learn takes a build's name without its suffix, so users write it that way.
    named = [path, *(Path(f"{path}{kind.suffix}") for kind in (here, *kinds.KINDS.values()))]
    if not (found := next((candidate.resolve() for candidate in named if candidate.exists()), None)):
        raise Unusable(f"there is no file or folder {path}", "give a path relative to the study.")
    if kinds.of(found) is kinds.KINDS[host.MACOS] and (bundle := next(filter(kinds.is_bundle, found.parents), None)):
        return bundle
    if not found.is_dir() or kinds.is_bundle(found):
        return found
    every = list(filter(_is_program, sorted(found.iterdir())))
    programs = [p for p in every if kinds.of(p) in (here, None)] or every[:1]  # which `check` refuses
    if len(programs) > 1:
        likely = [p for p in programs if p.suffix == here.suffix or here.data_folder(p).is_dir()]
        programs = likely or [p for p in programs if os.access(p, os.X_OK)] or programs
    if len(programs) == 1:
        return programs[0]
    if programs:
        names = ", ".join(program.name for program in programs[:5])
        raise Unusable(f"{found} holds several executables ({names})", "name the player's executable itself.")
    if is_project(found):
        raise Unusable(f"{found} is a Unity project and not a build", "write unity_project in place of build.")
    raise Unusable(f"{found} holds no executable", "name the folder that Unity built the player into.")


def _is_program(path: Path) -> bool:
    if NO_PROGRAMS & set(path.suffixes) or path.suffix == ".debug" or path.name.startswith("UnityCrashHandler"):
        return False
    return kinds.is_bundle(path) or (path.is_file() and bool(kinds.of(path) or _is_script(path)))


def _is_script(path: Path) -> bool:
    return kinds.first_line(path).startswith(b"#!")


def check(program: Path) -> None:
    here, kind, start = kinds.here(), kinds.of(program), kinds.first_line(program)
    if kind and kind is not here:
        fix = f"build the game for {here.system} (Build Profiles > {here.system}), or give its folder as unity_project."
        raise Unusable(f"{program} is a {kind.system} build, and this host runs {here.system}", fix)
    if here.system == host.WINDOWS:
        if not (program.suffix.lower() == ".exe" or (_is_script(program) and b"python" in start)):
            raise Unusable(f"Windows cannot start {program}", "name an .exe, or a script that starts with #!python3.")
    elif _is_script(program) and start.endswith(b"\r\n"):
        raise Unusable(f"{program} is a script with Windows line ends", "save it with Unix (LF) line ends.")
    for executable in (program / "Contents" / "MacOS").glob("[!.]*") if program.is_dir() else [program]:
        if not os.access(executable, os.X_OK):
            fix = "run chmod +x on it. Zip files lose the bit; tar files keep it."
            raise Unusable(f"{executable} has no execute bit", fix)
    if not is_unity(program):
        return
    if here.library(program, "GameAssembly").exists():
        fix = "set Player Settings > Scripting Backend to Mono, and build again."
        raise Unusable(f"{program} is an IL2CPP build, and ML-Agents trains only with Mono", fix)
    # A script beside Unity's library is a wrapper, whose name says nothing of the data folder's.
    wrapper = _is_script(program) and program.suffix != here.suffix and any(program.parent.glob("*_Data"))
    if not wrapper and not here.data_folder(program).is_dir():
        fix = "copy the whole build folder, and give the executable and its _Data folder the same name."
        raise Unusable(f"the folder {here.data_folder(program).name} is missing beside {program}", fix)


def is_bookkeeping(path: Path) -> bool:
    return path.name.startswith(".") and any(fnmatchcase(path.name, pattern) for pattern in BOOKKEEPING)


def _content(folder: Path, left_out: list[Path]) -> dict[str, Path]:
    def skip(path: Path) -> bool:
        written_by_player = path.name == "Timers" and path.parent.name == "ML-Agents"
        return path in left_out or is_bookkeeping(path) or written_by_player or (path / store.WORK).is_dir()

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
