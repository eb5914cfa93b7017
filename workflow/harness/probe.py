"""Starts a player briefly and writes down what it takes and gives: questions.json in, answers.json out."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException, UnityTimeOutException
from mlagents_envs.rpc_communicator import RpcCommunicator
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from harness import reasons
from harness.launch import Failure, Launch, free_ports, player_launcher, start_display, tail
from harness.loopback import listen_on_loopback

STEPS = 20
LOGS = (Path("player.log"), Path("Player-0.log"))
GAVE_UP = "Will perform inference instead"  # a Unity player tries to connect once, logs this, and plays on


class ImpatientCommunicator(RpcCommunicator):
    """Notices at once that the player has died or given up, where ML-Agents takes a tenth of the time-out."""

    def poll_for_timeout(self, poll_callback: Callable[[], None]) -> None:
        deadline = time.monotonic() + self.timeout_wait
        while not self.unity_to_external.parent_conn.poll(0.1):
            poll_callback()
            if GAVE_UP in tail(*LOGS, lines=100):
                raise Failure("the player could not reach the trainer and went on without it")
            if time.monotonic() > deadline:
                raise UnityTimeOutException


class Visit(UnityEnvironment):
    versions: dict[str, str]

    @staticmethod
    def _get_communicator(worker_id: int, base_port: int, timeout_wait: int) -> RpcCommunicator:
        return ImpatientCommunicator(worker_id, base_port, timeout_wait)

    def _send_academy_parameters(self, parameters: Any) -> Any:
        output = super()._send_academy_parameters(parameters)
        hello = output.rl_initialization_output
        self.versions = {"package": hello.package_version, "communication": hello.communication_version}
        return output

    def _close(self, timeout: int | None = None) -> None:
        super()._close(1)


def probe(launch: Launch) -> None:
    questions = json.loads(Path("questions.json").read_text())
    listen_on_loopback()
    if any(visit["graphics"] for visit in questions["visits"]):
        start_display(84, 84)
    # Importing the trainer takes as long as the visits do, so the two go side by side.
    refusals = ThreadPoolExecutor(1).map(_trainer_error, questions["trainers"])
    visits, failed = [], dict[str, dict[str, Any]]()
    for visit in questions["visits"]:
        start = json.dumps([visit["graphics"], visit["player_args"]])  # no second time-out for another count of areas
        visits.append(failed.get(start) or _visit(launch.player, **visit))
        if "error" in visits[-1]:
            failed[start] = visits[-1]
    answers = {"visits": visits, "trainer_errors": list(refusals)}
    Path("answers.json").write_text(json.dumps(answers))


def _trainer_error(config: dict[str, Any]) -> str | None:
    """Has the trainer itself read the settings. These imports take seconds, which `inspect` need not wait for."""
    from mlagents.plugins.trainer_type import register_trainer_plugins
    from mlagents.trainers.settings import RunOptions, TrainerSettings

    register_trainer_plugins()
    TrainerSettings.default_override = None
    try:
        RunOptions.from_dict({**config, "env_settings": {**config["env_settings"], "env_path": "player"}})
    except Exception as error:
        return str(error) or type(error).__name__
    return None


def _visit(player: str, areas: int, graphics: bool, player_args: list[str], timeout_wait: int) -> dict[str, Any]:
    for log in LOGS:
        log.unlink(missing_ok=True)
    engine = EngineConfigurationChannel()
    engine.set_configuration_parameters(width=84, height=84, time_scale=20, capture_frame_rate=60)
    waiting_for = f"the player never connected within {timeout_wait} s (timeout_wait)"
    try:
        visit = Visit(
            player_launcher(player),
            base_port=free_ports(1),
            no_graphics=not graphics,
            timeout_wait=timeout_wait,
            additional_args=list(player_args),
            side_channels=[engine, StatsSideChannel()],
            log_folder=str(Path.cwd()),
            num_areas=areas,
        )
        waiting_for = f"the player connected, but no agent asked for a decision within {timeout_wait} s (timeout_wait)"
        try:
            return _look_around(visit, time.monotonic() + timeout_wait)
        finally:
            with suppress(UnityException, OSError):
                visit.close()
    except UnityTimeOutException:
        error = waiting_for
    except Failure as failure:
        error = str(failure)
    except (UnityException, RuntimeError) as failure:
        error = reasons.explain(str(failure), None, False, timeout_wait).removeprefix("the trainer stopped: ")
    return {"error": error, "log_end": tail(*LOGS)}


def _look_around(visit: Visit, deadline: float) -> dict[str, Any]:
    visit.reset()
    while not visit.behavior_specs:
        if time.monotonic() > deadline:
            raise UnityTimeOutException
        visit.step()
    agents: dict[str, set[int]] = {}
    grouped = set()
    with suppress(UnityException, RuntimeError):  # a player that dies this late fails its runs, not the study
        for _ in range(STEPS):
            for name in visit.behavior_specs:
                asking, _ = visit.get_steps(name)
                agents.setdefault(name, set()).update(asking.agent_id.tolist())
                if np.any(asking.group_id):
                    grouped.add(name)
            visit.step()
    behaviors = [
        _describe(name, spec) | {"agents": len(agents.get(name, ())), "grouped": name in grouped}
        for name, spec in visit.behavior_specs.items()
    ]
    return {"behaviors": behaviors, "versions": visit.versions | {"mlagents": version("mlagents")}}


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
