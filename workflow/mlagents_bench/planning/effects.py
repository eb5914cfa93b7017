"""A factor must take effect. This refuses what the study file alone shows would not; the probe finds the rest."""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import Any

from mlagents_bench import files
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.errors import choose_from
from mlagents_bench.players.player import Player
from mlagents_bench.runtimes.own_stack import ACCELERATED, OwnStack
from mlagents_bench.study import trainer_file, trainers
from mlagents_bench.study.configurations import Entry
from mlagents_bench.study.factors import FOR_UNITY
from mlagents_bench.study.resolve import Resolved
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import host

EDITOR_TIME_SCALE = 100  # the Editor caps it there
Refusals = Iterator[tuple[str, str, str]]  # the factor, the cause and the fix


def check(entry: Entry, resolved: Resolved, player: Player, own: OwnStack | None, document: Document) -> None:
    refusals = (
        _in_player(resolved, player),
        _in_editor(resolved.factors),
        _in_trainer(resolved),
        _in_stack(resolved, own),
        _on_host(resolved.factors),
    )
    for factor, cause, fix in itertools.chain(*refusals):
        raise document.error((*entry.keys, *factor.split(".", 1)), cause, fix)


def _on_host(factors: dict[str, Any]) -> Refusals:
    if factors.get("cpus") and not host.can_pin():
        yield "cpus", f"{host.SYSTEM} cannot pin a run to cores", "remove it, or in place of `scaling` list envs."


def _in_player(resolved: Resolved, player: Player) -> Refusals:
    if player.gym:
        cause = "has no effect on a Gymnasium environment"
        fix = "remove it. The environment's own settings go in environment.arguments."
        yield from ((factor, cause, fix) for factor in FOR_UNITY if resolved.given.get(factor))
        if resolved.factors["mode"] == "editor":
            yield "mode", cause, "remove it."
        if resolved.trainer.get("environment_parameters"):
            yield "environment_parameters", f"the trainer file sets it, and it {cause}", fix
    if player.example:
        known = _scene_parameters(player.example)
        for name in resolved.factors["environment_parameters"].keys() - set(known):
            cause = f"the {player.example} scene reads no such parameter"
            yield f"environment_parameters.{name}", cause, choose_from(name, known)
    for argument in resolved.factors["player_args"]:
        if argument.lower() in trainer_file.OWN_ARGUMENTS or "\0" in argument:
            cause = f"{argument!r} is an argument that the trainer sets itself"
            yield "player_args", cause, "remove it. The factor `graphics` decides -nographics."


@cache
def _scene_parameters(example: str) -> list[str]:
    return list(files.read_json(Player.scene_file(example))["parameters"])


def _in_editor(factors: dict[str, Any]) -> Refusals:
    if factors["mode"] != "editor":
        return
    if factors["envs"] > 1:
        cause = f"the Editor is one player, and cannot be {factors['envs']}"
        yield "envs", cause, "set envs to 1 and use areas, or use mode: player."
    if factors["time_scale"] > EDITOR_TIME_SCALE:
        yield "time_scale", f"the Editor caps the time scale at {EDITOR_TIME_SCALE}", "lower it, or use mode: player."
    if "build" in factors["environment"]:
        yield "mode", "the Editor cannot open a built player", "use environment: {unity_project: DIR}, or mode: player."


def _in_trainer(resolved: Resolved) -> Refusals:
    factors, config = resolved.factors, resolved.trainer
    every = [*config["behaviors"].values(), *filter(None, [config.get("default_settings")])]
    kind, *more = sorted({settings["trainer_type"] for settings in every})
    trainer, *others = {trainers.trainer_for(settings) for settings in every}
    if others:
        cause = f"{' and '.join([kind, *more])} cannot train in one run"
        yield "trainer", cause, "give every behavior the same trainer_type."
    if factors.get("accelerate") and trainer.name != MLAGENTS:
        yield "accelerate", f"mlagents-fast cannot train {kind}", "set it to false there."
    if "several players" in trainer.lacks and factors["envs"] > 1:
        yield "envs", f"{kind} trains with one player", "use areas."
    if "editor" in trainer.lacks and factors["mode"] == "editor":
        yield "mode", f"{kind} trains with a built player", "use mode: player."
    if "curriculum" in trainer.lacks and trainer_file.curricula(config):
        yield "environment_parameters", f"{kind} has no curriculum", "give each parameter a value or a sampler."
    if trainers.algorithm(kind).discrete_only and "example" in factors["environment"]:
        cause = f"{kind} chooses among discrete actions, and the example scenes have continuous actions"
        yield "environment", cause, "use ppo or sac there."


def _in_stack(resolved: Resolved, own: OwnStack | None) -> Refusals:
    factors, kinds = resolved.factors, [settings["trainer_type"] for settings in behaviors(resolved.trainer)]
    on_gpu = factors.get("device") == "cuda"
    if trainers.trainer_for({"trainer_type": kinds[0]}).name != MLAGENTS:
        yield from [("stack", f"{kinds[0]} trains on its own stack", "remove it there.")] * ("stack" in factors)
        yield from [("device", f"{kinds[0]} trains on the CPU", "set it to cpu there.")] * on_gpu
    if on_gpu and factors.get("stack") == "mlagents":
        yield (
            "device",
            "the stack mlagents has PyTorch for CPUs alone",
            "remove stack, or name mlagents-cuda or your own.",
        )
    for kind in (kind for kind in kinds if trainers.algorithm(kind).is_plugin and not (own and own.has_plugins)):
        yield "stack", f"has no plugin, so it lacks the trainer_type {kind}", "name a stack that has it."
    if factors.get("accelerate") and own and not own.takes_accelerator:
        cause = f"mlagents-fast needs mlagents {ACCELERATED}, and that stack has {own.packages['mlagents']}"
        yield "accelerate", cause, "set it to false there."
