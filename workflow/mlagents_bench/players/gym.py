"""The player for a Gymnasium environment: the built-in player, plus copies of the user's files and packages."""

import ast
import itertools
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from mlagents_bench import assets, files
from mlagents_bench.errors import Stop, Unusable, bad_input
from mlagents_bench.players import builtin
from mlagents_bench.players.player import GymSource, Player
from mlagents_bench.runtimes.base import log_end, run_logged
from mlagents_bench.system import host, locks

MOST_FILES = 10_000
# pip's options for wheels that suit the stacks' Python. On Linux it may run in a container, with an older glibc.
WHEELS = ["--python-version=3.10"]
if host.SYSTEM == host.LINUX:
    WHEELS += ["--platform=manylinux2014_x86_64", *(f"--platform=manylinux_2_{minor}_x86_64" for minor in range(5, 29))]


def find(environment: dict[str, Any], beside: Path) -> Player:
    """Returns the player for a study's `environment`. Relative paths in it start from the folder `beside`."""
    label = environment["gymnasium"]
    own_files = {}
    path, _, name = label.rpartition(":")
    scene = {
        "scene": "gymnasium",
        "arguments": environment.get("arguments", {}),
        "max_episode_steps": environment.get("max_episode_steps"),
        "behavior": re.sub(r"[^\w.-]", "-", name),
    }
    if label.endswith(".py"):
        raise Unusable(f"{label} names a file, but not a class in it", f"write {label}:YourClass.")
    if path.endswith(".py"):
        file = beside / Path(path).expanduser()
        if "." in file.stem:
            raise Unusable(f"Python cannot import {file.name}, since its name has a second dot", "rename it.")
        beside = file.parent
        label = f"{file.name}:{name}"
        own_files = _with_imports(file)
        scene |= {"module": file.stem, "name": name}
    else:
        scene |= {"id": label}
    for listed in environment.get("files", ()):
        own_files |= _listed(listed, beside)
    source = GymSource(scene=scene, files=own_files, packages=sorted(environment.get("packages", ())))
    digest = files.digest([scene, source.packages, files.digest_files(_sources(source))])
    return builtin.player(label, digest).model_copy(update={"gym": source})


def _with_imports(file: Path) -> dict[str, Path]:
    """Lists a Python file, and the modules and packages in its folder that it imports, directly or not."""
    found = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(file.parent).as_posix()
        if name in found:
            continue
        found[name] = path
        for module in _imports(path):
            if file.with_name(f"{module}.py").is_file():
                waiting.append(file.with_name(f"{module}.py"))
            if file.with_name(module).is_dir():
                waiting += [inner for _, inner in files.walk(file.with_name(module)) if inner.suffix == ".py"]
    return found


def _imports(path: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes(), path.name)))
    except SyntaxError as error:
        raise Unusable(f"{path.name} cannot be imported (line {error.lineno}: {error.msg})", "correct it.") from error
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.split(".")[0] for name in names}


def _listed(name: str, beside: Path) -> dict[str, Path]:
    if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
        raise Unusable(f"files: {name!r} is not inside {beside}", "move it there, and give its relative path.")
    if not (beside / name).is_dir():
        return {Path(name).as_posix(): beside / name}
    found = dict(itertools.islice(files.walk(beside / name), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise Unusable(f"files: {name!r} holds over {MOST_FILES:,} files", "list only what the environment reads.")
    return {Path(name, inner).as_posix(): path for inner, path in found.items()}


def _sources(source: GymSource) -> dict[str, Path]:
    return builtin.code() | {f"own/{name}": path for name, path in source.files.items()}


def _install(folder: Path, log: Path, *wanted: str | Path) -> None:
    """Installs only wheels, and no dependencies, so that no package's code runs here and nothing is unpinned."""
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--no-compile", *WHEELS]
    run_logged([*pip, "--disable-pip-version-check", "--target", folder, *wanted], log, "pip failed.")


def drawing_packages() -> Path:
    """Installs pygame, which renders Gymnasium's environments, in the cache. Returns its folder."""
    pins = assets.PINS / "drawing.txt"
    folder = assets.cache() / "drawing" / files.digest([pins.read_text(), WHEELS])
    with locks.locked(folder):
        if not folder.exists():
            part = folder.with_suffix(".part")
            shutil.rmtree(part, ignore_errors=True)
            try:
                _install(part, folder.with_suffix(".log"), "--require-hashes", "--requirement", pins)
            except Stop as failure:
                raise Stop("pygame, which draws the environment, could not be installed.") from failure
            part.rename(folder)
    return folder


def build(player: Player, source: GymSource, folder: Path) -> None:
    """Builds the player in `folder`, and installs the packages that the study lists."""
    builtin.copy(_sources(source), folder)
    files.write_json(folder / "scene.json", source.scene)
    if source.packages:
        print(f"Installing {', '.join(source.packages)} for {player.label}.", flush=True)
        log = folder.with_suffix(".log")
        try:
            _install(folder / "packages", log, *source.packages)
        except Stop as failure:
            fix = f"check each name and version. Each needs a wheel for Python 3.10 on {host.SYSTEM}."
            raise bad_input(player.label, "packages", "cannot be installed", fix, log_end(log)) from failure
