"""What could shorten the largest part of a configuration's time, best first."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mlagents_bench.analysis.acceleration import is_covered
from mlagents_bench.analysis.time_use import CHOOSING, GAME, REST, UPDATING, TimeUse
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.store import Configuration
from mlagents_bench.study import trainers

SMALL_BATCH = 512  # below this, an update is mostly the cost of starting each operation
CAMERAS = "unless the agents see through cameras"


class Remedy(NamedTuple):
    words: str
    shortens: tuple[str, ...]  # parts of the time
    is_in: Callable[[Configuration], bool]  # whether another configuration has tried it
    factors: dict[str, Any] | None = None  # that try it; None if it takes more than a flag
    label: str = ""  # for a run's id
    changes_learning: bool = False


def _level(configuration: Configuration, factor: str) -> int:
    return int(configuration.factors.get(factor) or 1)


def _setting(configuration: Configuration, key: str) -> float:
    return trainers.amount(next(iter(behaviors(configuration.trainer)), {}), key)


def _more_areas(one: Configuration, imported: bool) -> Remedy:
    areas, envs = _level(one, "areas"), _level(one, "envs")
    instead, fewer = (", and fewer players", {"envs": (envs + 1) // 2}) if envs > 1 else ("", {})
    how = "put more copies of the training area in the scene" if imported else "use more areas"
    return Remedy(
        f"{how}{instead}: one player's agents share each exchange and each choice of actions",
        (GAME, CHOOSING),
        lambda other: _level(other, "areas") > areas,
        None if imported else {"areas": 2 * areas} | fewer,  # a user's scene need not obey --num-areas
        "areas",
    )


def _accelerate(one: Configuration) -> Iterator[Remedy]:
    if one.framework == MLAGENTS and (every := behaviors(one.trainer)) and all(map(is_covered, every)):
        yield Remedy(
            "train with mlagents-fast, which needs ML-Agents 1.1.0",
            (GAME, CHOOSING, UPDATING, REST),
            lambda other: bool(other.factors.get("accelerate")),
            {"accelerate": True},
            "fast",
        )


def _headless(one: Configuration) -> Iterator[Remedy]:
    """The Editor draws whatever the flag says."""
    if one.factors.get("graphics") and one.factors.get("mode") == "player":
        yield Remedy(
            f"turn graphics off, {CAMERAS}",
            (GAME,),
            lambda other: other.factors.get("graphics") is False,
            {"graphics": False},
            "headless",
        )


def _for_the_game(one: Configuration, imported: bool, cpus: int | None) -> Iterator[Remedy]:
    mode, players = one.factors.get("mode"), _level(one, "envs")
    if mode != "player":
        words = "train a build with --env" + (", not the Editor" if mode else ", if this was the Editor")
        build = {"mode": "player", "graphics": False}
        yield Remedy(
            f"{words} (with --no-graphics, {CAMERAS})",
            (GAME,),
            lambda other: other.factors.get("mode") == "player",
            build,
            "build",
        )
    yield from _headless(one)
    yield from () if imported else [_more_areas(one, imported)]
    if mode == "player" and "several players" not in trainers.named(one.framework).lacks and players < (cpus or 1e9):
        yield Remedy(
            "use more players, while cores are free",
            (GAME,),
            lambda other: _level(other, "envs") > players,
            {"envs": min(2 * players, cpus or 2 * players)},
            "players",
        )
    yield from [_more_areas(one, imported)] if imported else ()


def _for_updates(one: Configuration) -> Iterator[Remedy]:
    def change(words: str, key: str, sign: int) -> Remedy:
        now = _setting(one, key)
        return Remedy(
            f"{words} (now {now:,g})" if behaviors(one.trainer) else words,
            (UPDATING,),
            lambda other: sign * _setting(other, key) > sign * now,
            changes_learning=True,
        )

    if not all(map(trainers.is_on_policy, behaviors(one.trainer))):
        yield change("raise steps_per_update", "steps_per_update", 1)
        return
    if small := _setting(one, "batch_size") < SMALL_BATCH:
        yield change("raise batch_size", "batch_size", 1)
    if _setting(one, "num_epoch") > 1:
        yield change("lower num_epoch", "num_epoch", -1)
    if not small and one.factors.get("device") in (None, "cpu"):
        yield Remedy(
            "try a GPU, if this had none, since its batches are large",
            (UPDATING,),
            lambda other: other.factors.get("device") == "cuda",
            {"device": "cuda"},
            "gpu",
        )


def possible(one: Configuration, use: TimeUse, imported: bool, cpus: int | None) -> Iterator[Remedy]:
    """A user's own run may be of any ML-Agents, so there mlagents-fast comes last."""
    yield from _accelerate(one) if not imported and use.largest in (UPDATING, REST) else ()
    if use.largest == GAME:
        yield from _for_the_game(one, imported, cpus)
    elif use.largest == CHOOSING:
        yield _more_areas(one, imported)
        yield from _headless(one)
    elif use.largest == UPDATING:
        yield from _for_updates(one)
    yield from _accelerate(one) if imported or use.largest in (GAME, CHOOSING) else ()
