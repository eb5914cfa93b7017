"""The player for a Gymnasium or PettingZoo environment: the built-in player, with the user's files and packages."""

import ast
import itertools
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from mlagents_bench import assets, files
from mlagents_bench.contract import Settings
from mlagents_bench.errors import Stop, Unusable, bad_input
from mlagents_bench.players import builtin
from mlagents_bench.players.player import GymSource, Player
from mlagents_bench.runtimes.base import log_end, run_logged
from mlagents_bench.study.environment import LIBRARIES
from mlagents_bench.system import host, locks

MOST_FILES = 10_000
MODULE = r"(?P<module>\w+(?:\.\w+)*)(?::(?P<name>\w+))?"  # with a function or a class, if one follows a colon
PETTINGZOO_ID = r"\w+/[\w-]+"  # such as classic/connect_four-v3
PETTINGZOO_PINS = assets.PINS / "pettingzoo.txt"
# pip's options for wheels that suit the stacks' Python. On Linux it may run in a container, with an older glibc.
WHEELS = ["--python-version=3.10"]
if host.SYSTEM == host.LINUX:
    WHEELS += ["--platform=manylinux2014_x86_64", *(f"--platform=manylinux_2_{minor}_x86_64" for minor in range(5, 29))]


def find(environment: dict[str, Any], beside: Path, needs: dict[str, Any]) -> Player:
    """Returns the player for a study's `environment`. Relative paths in it start from the folder `beside`.

    For PettingZoo, `needs` is what `trainer_needs` returns.
    """
    library = next(key for key in LIBRARIES if key in environment)
    label = environment[library]
    scene = {
        "scene": library,
        "arguments": environment.get("arguments", {}),
        "max_episode_steps": environment.get("max_episode_steps"),
    }
    own_files = {}
    path, name = own_file(library, label, beside)
    if path:
        if library == "gymnasium" and not name:
            raise Unusable(f"{label} names a file, but not a class in it", f"write {label}:YourClass.")
        file = beside / Path(path).expanduser()
        if "." in file.stem:
            raise Unusable(f"Python cannot import {file.name}, since its name has a second dot", "rename it.")
        beside = file.parent
        label = f"{file.name}:{name}" if name else file.name
        own_files = _with_imports(file)
        scene |= {"module": file.stem, "name": name}
    elif library == "gymnasium" or re.fullmatch(PETTINGZOO_ID, label):
        scene |= {"id": label}
    elif found := re.fullmatch(MODULE, label):
        scene |= found.groupdict()
    else:
        fix = "give a module such as mpe2.simple_spread_v3, or your own FILE.py or FILE.py:CLASS."
        raise Unusable(f"{label!r} is neither a module nor a Python file", fix)
    scene["behavior"] = _behavior_name(scene)
    pins = []
    if library == "pettingzoo":
        scene |= {key: environment[key] for key in ("teams", "behaviors") if key in environment} | needs
        pins = [PETTINGZOO_PINS.read_text()]
    for listed in environment.get("files", ()):
        own_files |= _listed(listed, beside)
    source = GymSource(scene=scene, files=own_files, packages=sorted(environment.get("packages", ())))
    digest = files.digest([scene, source.packages, files.digest_files(_sources(source)), *pins])
    return builtin.player(label, digest).model_copy(update={"gym": source})


def own_file(library: str, source: str, beside: Path) -> tuple[str | None, str | None]:
    """Returns the path of the user's Python file that `source` names, if any, and the name after its colon, if any.

    A PettingZoo module whose file lies in the folder `beside` is the user's own too.
    """
    if source.endswith(".py"):
        return source, None
    path, _, name = source.rpartition(":")
    if path.endswith(".py"):
        return path, name
    module, _, name = source.partition(":")
    if library == "pettingzoo" and module.isidentifier() and os.path.isfile(beside / f"{module}.py"):  # noqa: PTH113
        return f"{module}.py", name or None
    return None, None


def _behavior_name(scene: dict[str, Any]) -> str:
    """Returns the name of an environment's only behavior: that of its class, or else of its module or its id."""
    if "id" in scene:
        name = scene["id"].rpartition("/" if scene["scene"] == "pettingzoo" else ":")[2]
    elif scene["scene"] == "pettingzoo" and (scene["name"] or "env") in ("env", "parallel_env", "raw_env"):
        name = scene["module"].rpartition(".")[2]
    else:
        name = scene["name"]
    return re.sub(r"[^\w.-]", "-", name)


def trainer_needs(trainer: Settings) -> dict[str, Any]:
    """Says which behaviors of a resolved trainer file use self-play, which needs teams, and POCA, which needs groups.

    The player reports neither unless it is needed: teams break the other trainers, and groups slow them down.
    """
    every = dict(trainer["behaviors"])
    if "default_settings" in trainer:
        every["*"] = trainer["default_settings"]
    return {
        "self_play": {name: settings.get("self_play") is not None for name, settings in every.items()},
        "poca": {name: settings["trainer_type"] == "poca" for name, settings in every.items()},
    }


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
    """Builds the player in `folder`, and installs the packages that the study lists. They hide the default ones."""
    builtin.copy(_sources(source), folder)
    files.write_json(folder / "scene.json", source.scene)
    log = folder.with_suffix(".log")
    if player.is_pettingzoo:
        print(f"Installing PettingZoo for {player.label}.", flush=True)
        _install(folder / "default-packages", log, "--require-hashes", "--requirement", PETTINGZOO_PINS)
    if source.packages:
        print(f"Installing {', '.join(source.packages)} for {player.label}.", flush=True)
        try:
            _install(folder / "packages", log, *source.packages)
        except Stop as failure:
            fix = f"check each name and version. Each needs a wheel for Python 3.10 on {host.SYSTEM}."
            raise bad_input(player.label, "packages", "cannot be installed", fix, log_end(log)) from failure
