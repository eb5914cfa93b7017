"""A Gymnasium environment's player: the built-in one, with the user's files and packages copied in beside it."""

import ast
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from mlagents_bench import assets, files
from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.players import builtin
from mlagents_bench.players.existing import Unusable
from mlagents_bench.players.player import GymSource, Player
from mlagents_bench.runtimes.base import log_end, run_logged
from mlagents_bench.system import host, locks

MOST_FILES = 10_000
# For the stacks' Python. On Linux that may be in a container, on the oldest system that their pins allow.
WHEELS = ["--python-version=3.10"]
if host.SYSTEM == host.LINUX:
    WHEELS += ["--platform=manylinux2014_x86_64", *(f"--platform=manylinux_2_{minor}_x86_64" for minor in range(5, 29))]


def find(environment: dict[str, Any], beside: Path) -> Player:
    label, own = environment["gymnasium"], {}
    path, _, name = label.rpartition(":")
    scene = {"scene": "gymnasium", "arguments": environment.get("arguments", {})}
    scene |= {"max_episode_steps": environment.get("max_episode_steps"), "behavior": re.sub(r"[^\w.-]", "-", name)}
    if label.endswith(".py"):
        raise Unusable(f"{label} names a file, and no class in it", f"write {label}:YourClass.")
    if path.endswith(".py"):
        file = beside / Path(path).expanduser()
        if "." in file.stem:
            raise Unusable(f"Python cannot import {file.name}, since its name has another dot", "rename it.")
        beside, label, own = file.parent, f"{file.name}:{name}", _with_imports(file)
        scene |= {"module": file.stem, "name": name}
    else:
        scene |= {"id": label}
    for listed in environment.get("files", ()):
        own |= _listed(listed, beside)
    source = GymSource(scene=scene, files=own, packages=sorted(environment.get("packages", ())))
    digest = files.digest([scene, source.packages, files.digest_files(_sources(source))])
    return builtin.player(label, digest).model_copy(update={"gym": source})


def _with_imports(file: Path) -> dict[str, Path]:
    """The file, and the modules and packages beside it that it imports, directly or not."""
    found, waiting = {}, [file]
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(file.parent).as_posix()) in found:
            continue
        found[name] = path
        for module in _imports(path):
            waiting += [path for path in [file.with_name(f"{module}.py")] if path.is_file()]
            if (folder := file.with_name(module)).is_dir():
                waiting += [path for _, path in files.walk(folder) if path.suffix == ".py"]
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
        raise Unusable(f"files: {name!r} does not lie under {beside}", "move it there, and give its relative path.")
    if not (beside / name).is_dir():
        return {Path(name).as_posix(): beside / name}
    found = {}
    for inner, path in files.walk(beside / name):
        found[Path(name, inner).as_posix()] = path
        if len(found) > MOST_FILES:
            raise Unusable(f"files: {name!r} holds over {MOST_FILES:,} files", "list only what the environment reads.")
    return found


def _sources(source: GymSource) -> dict[str, Path]:
    return builtin.code() | {f"own/{name}": path for name, path in source.files.items()}


def _install(folder: Path, log: Path, *wanted: str | Path) -> None:
    """Wheels alone, and nothing that is not listed: no package's code runs here, and nothing is left unpinned."""
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--no-compile", *WHEELS]
    run_logged([*pip, "--disable-pip-version-check", "--target", folder, *wanted], log, "pip failed.")


def drawing_packages() -> Path:
    pins = assets.PINS / "drawing.txt"
    folder = assets.cache() / "drawing" / files.digest([pins.read_text(), WHEELS])
    with locks.locked(folder):
        if not folder.exists():
            shutil.rmtree(part := folder.with_suffix(".part"), ignore_errors=True)
            try:
                _install(part, folder.with_suffix(".log"), "--require-hashes", "--requirement", pins)
            except Stop as failure:
                raise Stop("pygame, which draws the environment, could not be installed.") from failure
            part.rename(folder)
    return folder


def build(player: Player, source: GymSource, folder: Path) -> None:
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
