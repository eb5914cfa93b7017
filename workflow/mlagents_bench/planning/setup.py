"""What one configuration comes to on this host."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlagents_bench import files, runtimes
from mlagents_bench.contract import Identity, Play, as_json
from mlagents_bench.planning.request import Request
from mlagents_bench.players.player import Player
from mlagents_bench.runtimes import stack
from mlagents_bench.runtimes.own_stack import OwnStack
from mlagents_bench.system import host

EVALUATION_SEED = 500  # added to a run's seed. Its players have had the next 256, and the next run is 1000 on.


class Setup(BaseModel):
    """A configuration that can run here."""

    study: str
    configuration: str
    identity: Identity
    player: Player
    files: dict[str, Path]
    place: str  # in the study file
    trainer: str
    stack: str
    own_stack: OwnStack | None = None  # in which the trainer runs
    evaluation: Play | None  # of its saved models. It is no part of the identity.

    @cached_property
    def digest(self) -> str:
        return files.digest(as_json(self.identity))

    def key(self, seed: int) -> str:
        return files.digest([self.digest, seed])


def seeded(evaluation: Play | None, seed: int) -> Play | None:
    return evaluation and replace(evaluation, seed=seed + EVALUATION_SEED)


def label(factors: dict[str, Any], player: Player) -> str:
    """Tells apart the configurations that differ only in a Gymnasium environment's settings."""
    environment = factors["environment"]
    settings = environment.get("arguments", {}) | {
        key: environment[key] for key in environment.keys() & {"max_episode_steps"}
    }
    listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    return f"{player.label}({listed})" if listed else player.label


def cannot_run(factors: dict[str, Any], player: Player, pins: str, request: Request) -> str | None:
    cores, runtime = host.cores(), runtimes.named(request.runtime)
    if factors["mode"] == "editor" and player.no_editor:
        return player.no_editor
    if factors["mode"] == "editor" and (not runtime.editor or request.slurm):
        return "needs the Docker or the local runtime, on this host"
    if isinstance(factors.get("stack"), dict) and not runtime.on_the_host:
        return "needs --runtime local, since a stack of your own cannot run in a container"
    if not stack.is_pinned(pins):
        return f"needs Linux{', or a stack of your own' * (pins == stack.CUDA)}: {pins} has no pins for {host.SYSTEM}"
    is_stock_1_1_0 = not factors.get("accelerate") and not isinstance(factors.get("stack"), dict)
    if factors.get("device") == "cuda" and factors["threaded"] and is_stock_1_1_0:
        return "needs threaded: false or accelerate: true, since ML-Agents 1.1.0 fails with threaded: true on a GPU"
    if request.slurm:  # this host says nothing of the nodes
        return None
    if factors.get("device") == "cuda" and not host.has_gpu():
        return "needs an NVIDIA GPU, and nvidia-smi finds none on this host"
    if factors.get("cpus", 0) > len(cores):
        return f"needs {factors['cpus']} cores, and this host allows {len(cores)}"
    if factors.get("smt") and all(len(core.threads) == 1 for core in cores):
        return "needs SMT, and this host allows one thread of each core"
    if factors["graphics"] and not runtime.has_display:
        return "needs Xvfb and Mesa on this host, or the Docker runtime"
    return None
