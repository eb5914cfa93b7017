"""Builds a player into the cache. A failed build leaves no player behind."""

import shutil
from pathlib import Path

from mlagents_bench.players import builtin, gym
from mlagents_bench.players.player import Player
from mlagents_bench.players.unity import build as unity
from mlagents_bench.system import locks


def build(player: Player, owner: Path) -> None:
    """Builds a player unless it is already built. `owner` is the results folder, which labels any container."""
    if player.is_built:
        return
    with locks.locked(player.folder):
        if player.is_built:
            return
        part = player.folder.with_suffix(".part")
        for stale in (part, player.folder):
            shutil.rmtree(stale, ignore_errors=True)
        if player.unity:
            unity.build(player.unity, part, owner)
        elif player.gym:
            gym.build(player, player.gym, part)
        elif player.example:
            builtin.build(player.example, part)
        part.rename(player.folder)
