"""Starts a player briefly and writes down what it takes and gives: questions.json in, answers.json out."""

import json
import sys
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from mlagents_envs.exception import UnityException, UnityTimeOutException

from harness import gym, reasons, trainers
from harness.contract import Launch
from harness.job import Failure, tail
from harness.loopback import listen_on_loopback
from harness.players import LOGS, Player
from harness.system.launching import in_trainers_python, player_launcher, remove_log, start_display
from harness.system.ports import free_ports

STEPS = 20
TOO_LATE = {
    "unconnected": "the player never connected",
    "undecided": "the player connected, but no agent asked for a decision",
}


def probe(launch: Launch) -> None:
    questions = json.loads(Path("questions.json").read_text())
    listen_on_loopback()
    if any(visit["graphics"] for visit in questions["visits"]):
        start_display(84, 84)
    # Importing the trainer takes as long as the visits do, so the two go side by side. `inspect` asks nothing of it.
    sys.setswitchinterval(2e-4)  # or the visits' steps, which are timed, would mostly wait for that thread
    pool, asked = ThreadPoolExecutor(1), questions["trainers"]
    own = pool.submit(_refusals_of_own_stack, launch, len(asked)) if asked and launch.python else None
    trainer = pool.submit(trainers.module, launch.trainer) if asked and not own else None
    visits, failed = [], dict[str, dict[str, Any]]()
    for visit in questions["visits"]:
        start = json.dumps([visit["graphics"], visit["player_args"]])  # no second time-out for another count of areas
        visits.append(failed.get(start) or _visit(launch.player, **visit))
        if "error" in visits[-1]:
            failed[start] = visits[-1]
    errors = [
        trainer.result().refusal(one["settings"], visits[one["visit"]].get("behaviors", [])) for one in asked if trainer
    ]
    errors += own.result() if own else []
    unit = {"unit_seconds": _unit_seconds()}  # only now, with the imports over
    visits = [visit | unit for visit in visits]
    Path("answers.json").write_text(json.dumps({"visits": visits, "trainer_errors": errors}))


def _refusals_of_own_stack(launch: Launch, count: int) -> list[str | None]:
    with Path("refusals.log").open("w") as log:
        in_trainers_python(launch, "harness.trainers.refusals", log).wait()
    if not Path("refusals.json").exists():
        return [f"ML-Agents cannot be imported in this stack: {tail(Path(log.name), lines=8)}"] * count
    return list(json.loads(Path("refusals.json").read_bytes()))


def _visit(executable: str, areas: int, graphics: bool, player_args: list[str], timeout_wait: int) -> dict[str, Any]:
    for log in LOGS:
        remove_log(log)
    gym.ask_for_account()
    env = {"num_areas": areas, "env_args": player_args, "timeout_wait": timeout_wait}
    settings = {"env_settings": env, "engine_settings": {"no_graphics": not graphics}}
    kind = "unconnected"
    try:
        with free_ports(1) as port:
            player = Player(player_launcher(executable), port, 0, settings)
            kind = "undecided"
            try:
                seen = _look_around(player)
            finally:
                with suppress(UnityException, OSError):
                    player.close()
        if "fix" not in gym.read(gym.FAULT):  # an exception in a step fails its runs, and a broken promise the study
            return seen
        error = ""
    except UnityTimeOutException:
        error = f"{TOO_LATE[kind]} within {timeout_wait} s (timeout_wait)"
    except Failure as failure:
        kind, error = "unconnected", str(failure)
    except (UnityException, RuntimeError) as failure:
        error = reasons.explain(str(failure), None, False, timeout_wait).removeprefix("the trainer stopped: ")
        kind = "segfault" if "SIGSEGV" in error else "other"
    if fault := gym.read(gym.FAULT):
        if "fix" in fault:
            return {"error": fault["cause"], "fix": fault["fix"], "log_end": ""}
        return {"error": fault["cause"], "fix": "correct its code.", "log_end": fault["traceback"], "raised": True}
    return {"error": error, "kind": kind, "log_end": tail(*LOGS)}


def _look_around(player: Player) -> dict[str, Any]:
    player.begin()
    agents: dict[str, set[int]] = {}
    grouped, decisions, seconds = set(), 0, []
    with suppress(UnityException, RuntimeError):  # a player that dies this late fails its runs, not the study
        for _ in range(STEPS):
            for name in player.behavior_specs:
                asking, _ = player.get_steps(name)
                agents.setdefault(name, set()).update(asking.agent_id.tolist())
                decisions += len(asking)
                if np.any(asking.group_id):
                    grouped.add(name)
            began = time.perf_counter()
            player.step()
            seconds.append(time.perf_counter() - began)
    declared = {"declared": specs} if (specs := gym.read(gym.SPECS)) else {}
    behaviors = [
        _describe(name, spec) | {"agents": len(agents.get(name, ())), "grouped": name in grouped} | declared
        for name, spec in player.behavior_specs.items()
    ]
    versions = {"mlagents": version("mlagents_envs")} | ({"gymnasium": version("gymnasium")} if declared else {})
    pace = {"step_seconds": min(seconds), "decisions": decisions / len(seconds)} if seconds and decisions else None
    return {"behaviors": behaviors, "versions": player.versions | versions, "pace": pace}


def _unit_seconds() -> float:
    """This host's time for a fixed piece of Python, in which the driver reckons the trainer's costs."""
    return min(timeit.repeat(lambda: sorted({str(number): number for number in range(10_000)}), number=1, repeat=20))


def _describe(wire_name: str, spec: Any) -> dict[str, Any]:
    def array(name: str, shape: tuple[int, ...], dtype: str, low: object, high: object) -> dict[str, Any]:
        return {"name": name, "shape": list(shape), "dtype": dtype, "minimum": low, "maximum": high}

    name, _, team = wire_name.partition("?team=")
    continuous, branches = spec.action_spec
    actions = [array("continuous", (continuous,), "float32", -1, 1)] if continuous else []
    if branches:
        actions.append(array("discrete", (len(branches),), "int32", 0, [size - 1 for size in branches]))
    # The protocol declares no bounds for observations.
    observations = [array(sensor.name, sensor.shape, "float32", None, None) for sensor in spec.observation_specs]
    return {"name": name, "team": int(team or 0), "observations": observations, "actions": actions}
