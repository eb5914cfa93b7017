"""Makes the environment that a study names: a registered id, or a class in the user's own file."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from builtin_player.gym import Refused

PACKAGES_FIX = "if it needs a package, list that and its dependencies: packages: [name==1.2.3]."


def enter(player: Path) -> None:
    """Puts the user's packages and files first, and works among those files, as `python their_file.py` would."""
    sys.path[:0] = [str(player / "own"), str(player / "packages")]
    if (player / "own").is_dir():
        os.chdir(player / "own")


def maker(source: dict[str, Any]) -> Callable[[], Any]:
    """Imports what it takes, and returns a function that makes one copy."""
    import gymnasium  # only now, since the user may have pinned a release of their own

    arguments, limit = source["arguments"], source["max_episode_steps"]
    if "id" in source:
        make = partial(gymnasium.make, source["id"], max_episode_steps=limit, disable_env_checker=True, **arguments)
        return partial(_made, make)
    try:
        module = importlib.import_module(source["module"])
    except (Exception, SystemExit) as error:
        raise Refused(f"{source['module']}.py cannot be imported ({summary(error)})", _fix(error)) from error
    if not callable(made := getattr(module, source["name"], None)):
        known = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise Refused(f"{source['module']}.py has no class {source['name']!r}", f"it defines: {', '.join(known)}.")

    def limited() -> Any:
        environment = _made(partial(made, **arguments))
        if not isinstance(environment, gymnasium.Env):
            fix = "derive it from gymnasium.Env. The old gym.Env has another reset and step."
            raise Refused(f"{source['name']} is no gymnasium.Env", fix)
        for space in ("observation_space", "action_space"):
            if not hasattr(environment, space):
                raise Refused(f"{source['name']} has no {space}", "set it in __init__.")
        return gymnasium.wrappers.TimeLimit(environment, limit) if limit else environment

    return limited


def _made(make: Callable[[], Any]) -> Any:
    import gymnasium

    try:
        return make()
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        fix = "give a registered id, MODULE:ID where a package registers it, or FILE.py:CLASS."
        raise Refused(f"Gymnasium does not know this id ({error})", fix) from None
    except (Exception, SystemExit) as error:
        raise Refused(f"it cannot be made ({summary(error)})", _fix(error)) from error


def _fix(error: BaseException) -> str:
    if isinstance(error, ImportError) or type(error).__name__ == "DependencyNotInstalled":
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
    return "".join(told.format()).replace(f"{player}/own/", "").replace(f"{player}/packages/", "")
