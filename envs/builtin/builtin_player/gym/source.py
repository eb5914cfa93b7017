"""Makes the Gymnasium environment that a study names, and has what PettingZoo's source shares with that."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from builtin_player.gym import Refused
from builtin_player.gym.games import Game, GymnasiumGame

PACKAGES_FIX = "if it needs a package, list that and its dependencies: packages: [name==1.2.3]."
IMPORT_FOLDERS = ("own", "packages", "default-packages")  # in the player. The first to have a module gives it.


def enter(player: Path) -> None:
    """Puts the user's packages and files first, and works among those files, as `python their_file.py` would."""
    sys.path[:0] = [str(player / folder) for folder in IMPORT_FOLDERS]
    if (player / "own").is_dir():
        os.chdir(player / "own")


def maker(scene: dict[str, Any]) -> Callable[[], Any]:
    """Imports what it takes, and returns a function that makes one copy of a registered id or of the user's class."""
    gymnasium = imported("gymnasium")  # only now, since the user may have pinned a release of their own
    arguments, limit = scene["arguments"], scene["max_episode_steps"]
    if "id" in scene:
        make = partial(gymnasium.make, scene["id"], max_episode_steps=limit, disable_env_checker=True, **arguments)
        return partial(made, make)
    constructor = defined_in(imported(scene["module"]), scene["name"])

    def limited() -> Any:
        environment = made(partial(constructor, **arguments))
        if not isinstance(environment, gymnasium.Env):
            fix = "derive it from gymnasium.Env, or use the key pettingzoo. The old gym.Env has another reset and step."
            raise Refused(f"{scene['name']} is no gymnasium.Env", fix)
        for space in ("observation_space", "action_space"):
            if not hasattr(environment, space):
                raise Refused(f"{scene['name']} has no {space}", "set it in __init__.")
        return gymnasium.wrappers.TimeLimit(environment, limit) if limit else environment

    return limited


def game_maker(scene: dict[str, Any]) -> Callable[[], Game]:
    make = maker(scene)
    return lambda: GymnasiumGame(make())


def imported(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (Exception, SystemExit) as error:
        fix = _fix(error)
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            fix = (
                "check its name and version number. List a package under `packages`, or your own folder under `files`."
            )
        raise Refused(f"{module} cannot be imported ({summary(error)})", fix) from error


def defined_in(module: ModuleType, name: str) -> Callable[..., Any]:
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        known = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        listed = ", ".join(getattr(module, "__all__", known))
        raise Refused(f"{module.__name__} has no class or function {name!r}", f"it defines: {listed}.")
    return found


def made(make: Callable[[], Any]) -> Any:
    import gymnasium

    try:
        return make()
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        fix = "give a registered id, MODULE:ID where a package registers it, or FILE.py:CLASS."
        raise Refused(f"Gymnasium does not know this id ({error})", fix) from None
    except (Exception, SystemExit) as error:
        raise Refused(f"it cannot be made ({summary(error)})", _fix(error)) from error


def _fix(error: BaseException) -> str:
    if isinstance(error, ImportError) or type(error).__name__ in ("DependencyNotInstalled", "FailedToImport"):
        return PACKAGES_FIX
    if isinstance(error, FileNotFoundError):
        return "list the files that it reads: files: [data.csv]."
    return "check its code, and environment.arguments."


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def users_line(error: BaseException | None, player: Path) -> str:
    """The last place in the user's own files on the way to the error, if there is one."""
    frames = traceback.extract_tb(error.__traceback__) if error else []
    own = [(Path(frame.filename), frame.lineno) for frame in frames if frame.filename.startswith(f"{player}/own/")]
    return "".join(f", at {path.relative_to(player / 'own')} line {line}" for path, line in own[-1:])


def users_traceback(error: BaseException, player: Path) -> str:
    """Without the bridge's and the importer's frames, and with the user's files under their own names."""
    told = traceback.TracebackException.from_exception(error)
    theirs = [
        frame
        for frame in told.stack
        if not frame.filename.startswith((str(player / "builtin_player"), "<frozen", importlib.__file__))
    ]
    told.stack = traceback.StackSummary.from_list(theirs or told.stack)
    text = "".join(told.format())
    for folder in IMPORT_FOLDERS:
        text = text.replace(f"{player}/{folder}/", "")
    return text
