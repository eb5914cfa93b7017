"""PettingZoo's action masks, which an environment gives in an agent's observation or in its info."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from builtin_player.gym import Refused
from builtin_player.gym.spaces import Actions

KEY = "action_mask"


def without_mask(observation: Any) -> Any:
    """Returns an observation, or its space, without the mask, which is no input of the policy."""
    is_space = isinstance(observation, spaces.Dict)
    entries = observation.spaces if is_space else observation
    if not (isinstance(entries, Mapping) and KEY in entries):
        return observation
    rest = {name: part for name, part in entries.items() if name != KEY}
    if rest.keys() == {"observation"}:
        return rest["observation"]
    return spaces.Dict(rest) if is_space else rest


def forbidden(agent: object, observation: Any, info: Any, actions: Actions) -> Sequence[bool]:
    """Returns the protocol's mask: for each choice of each branch, True if it is not allowed. It may be empty."""
    holders = [holder for holder in (observation, info) if isinstance(holder, Mapping) and holder.get(KEY) is not None]
    if not holders:
        return ()
    mask = holders[0][KEY]
    try:
        if isinstance(mask, Mapping):  # the masks of a Dict space, by the names of its discrete parts
            mask = [mask[name] for name, part in actions.parts.items() if part.dtype.kind != "f"]
        allowed = _joined(mask) != 0
    except (KeyError, TypeError, ValueError):
        allowed = None
    choices = sum(actions.branches)
    if allowed is None or allowed.size != choices:
        cause = f"the action mask of {agent!r} is {mask!r:.60}, and its action space has {choices} discrete choices"
        raise Refused(cause, "give a 1 for each allowed choice and a 0 for each other, branch after branch.")
    start = 0
    for size in actions.branches:
        if not allowed[start : start + size].any():
            fix = "allow at least one action, such as passing, or end the agent's episode."
            raise Refused(f"{agent!r} must act, but its action mask allows no action", fix)
        start += size
    return list((~allowed).tolist())


def _joined(mask: Any) -> Any:
    """Flattens one array, or the arrays of several branches, which may differ in length."""
    if isinstance(mask, list | tuple) and not all(np.isscalar(item) for item in mask):
        return np.concatenate([_joined(part) for part in mask])
    return np.asarray(mask, np.float64).ravel()
