"""Makes the PettingZoo environment that a study names: from a module, the user's own file, or a registered id."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from builtin_player.gym import Refused, source
from builtin_player.gym.games import Game, ParallelGame, TurnBasedGame

# The first is preferred, since all of an area's agents then decide in one exchange.
USUAL_FUNCTIONS = ("parallel_env", "env")


def game_maker(scene: dict[str, Any]) -> Callable[[], Game]:
    """Imports what it takes, and returns a function that makes one copy."""
    pettingzoo = source.imported("pettingzoo")  # only now, since the stack has an old release, which `enter` hides
    make = _registered(pettingzoo, scene["id"]) if "id" in scene else _function(scene["module"], scene["name"])

    def game() -> Game:
        environment = source.made(partial(make, **scene["arguments"]))
        for api, kind in ((pettingzoo.ParallelEnv, ParallelGame), (pettingzoo.AECEnv, TurnBasedGame)):
            if isinstance(environment, api):
                return kind(environment, scene["max_episode_steps"])
        fix = "derive it from pettingzoo.ParallelEnv or pettingzoo.AECEnv. For a gymnasium.Env, use the key gymnasium."
        raise Refused(f"it makes a {type(environment).__name__}, which is no PettingZoo environment", fix)

    return game


def _function(module_name: str, name: str | None) -> Callable[..., Any]:
    module = source.imported(module_name)
    if name:
        return source.defined_in(module, name)
    for usual in USUAL_FUNCTIONS:
        if callable(getattr(module, usual, None)):
            return source.defined_in(module, usual)
    fix = "define one, or name a class or a function after a colon, as in game.py:Game."
    raise Refused(f"{module_name} has neither a function parallel_env nor a function env", fix)


def _registered(pettingzoo: Any, name: str) -> Callable[..., Any]:
    if not hasattr(pettingzoo, "make"):
        raise Refused(f"PettingZoo {pettingzoo.__version__} has no registered ids", "give the game's module.")
    for api in ("parallel", "aec"):
        with suppress(pettingzoo.env_registry.exceptions.PettingZooRegistryError):
            return partial(pettingzoo.make, api, pettingzoo.spec(api, name))
    fix = f"give a module, FILE.py, or one of: {', '.join(pettingzoo.aec_registry)}."
    raise Refused("PettingZoo does not know this id", fix)
