"""Usage: python3 -m harness.trainers.mlagents CHANNEL ARGUMENTS

Runs `mlagents-learn` unmodified, or with mlagents-fast if the run has `accelerate`. ML-Agents cannot stop at a reward,
and does not show its step count to other processes. So a subclass of its controller follows the training loop, and
ends it in the same way as max_steps does.

This module also runs in a user's own stack, from ML-Agents 0.30.0 on Python 3.8. It may import only what is there.
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import attr
import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.settings import EnvironmentSettings, RunOptions, TrainerSettings
from mlagents.trainers.stats import ConsoleWriter, StatsReporter, StatsWriter
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs.exception import UnityException

from harness import checkpoint
from harness.loopback import listen_on_loopback
from harness.monitor import RunMonitor
from harness.system.channel import join
from harness.system.interrupts import die_on_interrupt
from harness.system.ports import free_ports
from harness.trainers.arguments import TrainerArguments
from harness.trainers.mlagents_checkpoints import Checkpointer, learning_trainer, prepare_to_load
from mlagents_fast.checkpoints import load_without_gpu

UPDATE_STAT = "Losses/Policy Loss"  # PPO, SAC and POCA report it once at the end of each update
EPISODE_STAT = "Environment/Episode Length"  # reported once as each episode ends
CEILING_SECONDS = 2.5
OLD_TIMEOUT_WAIT = 60  # the timeout in seconds before ML-Agents 1.0.0, which made it the setting timeout_wait
AGENT_COUNT_STEPS = 20  # agents are counted over each player's first steps, since they need not all decide at once


def _steps_learnt(trainer: Any) -> int:
    """Returns the step that a trainer's learning has come to.

    Under `threaded`, mlagents-fast's step count runs ahead of its learner. While that lag builds up, a rate from the
    step count would be the game's alone, which the run cannot keep up.
    """
    lag_steps = getattr(getattr(learning_trainer(trainer), "learner", None), "lag_steps", 0)
    return int(trainer.get_step - lag_steps)


class StatsForwarder(StatsWriter):
    """Passes ML-Agents' updates, episodes and summaries on to the monitor."""

    def __init__(self, monitor: RunMonitor, trainers: dict[str, Any]) -> None:
        self._monitor = monitor
        self._trainers = trainers

    def on_add_stat(self, category: str, key: str, *_: object) -> None:
        """Recognizes the end of an update or of an episode by the statistic that it reports."""
        if key == UPDATE_STAT:
            self._monitor.updated(category, _steps_learnt(self._trainers[category]))
        elif key == EPISODE_STAT:
            self._monitor.episode_ended(category)

    def write_stats(self, category: str, values: dict[str, Any], step: int) -> None:
        """Passes one summary on."""
        self._monitor.summary(category, step, {tag: float(stat.aggregated_value) for tag, stat in values.items()})


class MonitoredController(TrainerController):
    """ML-Agents' controller, which also asks the monitor whether to go on. Set the class attributes first."""

    monitor: RunMonitor
    device: str
    resumed_steps: dict[str, int]  # of the behaviors that go on from a checkpoint

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._agents: set[tuple[int, str, int]] = set()
        self._steps_counted: Counter[int] = Counter()  # by worker id
        console = next(writer for writer in StatsReporter.writers if isinstance(writer, ConsoleWriter))
        self.monitor.start(console.training_start_time, torch.get_num_threads())
        StatsReporter.add_writer(StatsForwarder(self.monitor, self.trainers))
        self._checkpointer = Checkpointer(self.monitor, self.trainers)

    def start_learning(self, env_manager: Any) -> None:
        """Trains, and reports any exception to the monitor."""
        try:
            super().start_learning(env_manager)
        except Exception as error:  # reported here, since closing a hung player takes the trainer a long time
            self.monitor.fail(f"{type(error).__name__}: {error}")
            raise
        self.monitor.ended()

    def _create_trainer_and_manager(self, env_manager: Any, behavior: str) -> None:
        """Also checks that the model is on the device that the run asks for."""
        name = BehaviorIdentifiers.from_name_behavior_id(behavior).brain_name
        prepare_to_load(self.trainer_factory, name, self.resumed_steps)
        super()._create_trainer_and_manager(env_manager, behavior)
        devices = {weight.device for weight in env_manager.policies[behavior].actor.parameters()}
        if wrong := [device.type for device in devices if device.type != self.device]:
            self.monitor.fail(f"the model is on the {wrong[0]} device, and device is {self.device}")
        elif self.device == "cuda":
            self.monitor.add_to_record(gpu=torch.cuda.get_device_name(devices.pop()))

    def _register_new_behaviors(self, env_manager: Any, step_infos: list[Any]) -> None:
        """Also counts the agents. ML-Agents calls this after every step."""
        super()._register_new_behaviors(env_manager, step_infos)
        for info in step_infos:
            if self._steps_counted[info.worker_id] < AGENT_COUNT_STEPS:
                self._steps_counted[info.worker_id] += 1
                for name, (decision_steps, _) in info.current_all_step_result.items():
                    self._agents.update((info.worker_id, name, agent) for agent in decision_steps.agent_id)

    def _not_done_training(self) -> bool:
        self.monitor.connected()
        steps = {name: int(trainer.get_step) for name, trainer in self.trainers.items()}
        if not self.monitor.should_continue(steps, len(self._agents), trainer_done=not super()._not_done_training()):
            return False
        self._checkpointer.save_if_due(steps)
        return True

    def join_threads(self, timeout_seconds: float = 30.0) -> None:
        """Waits for an update in progress. ML-Agents waits only a second, and would export a half-updated model."""
        super().join_threads(timeout_seconds)


def _with_env_settings(settings: dict[str, Any], **more: Any) -> dict[str, Any]:
    """Returns the settings with more env_settings. It drops a default timeout_wait if this ML-Agents lacks that key."""
    env = {**settings["env_settings"], **more}
    if env["timeout_wait"] == OLD_TIMEOUT_WAIT and "timeout_wait" not in attr.fields_dict(EnvironmentSettings):
        del env["timeout_wait"]
    return {**settings, "env_settings": env}


def refusal(settings: dict[str, Any], _: list[dict[str, Any]]) -> str | None:
    """Says why this ML-Agents cannot train with the settings. Returns None if it can."""
    register_trainer_plugins()
    TrainerSettings.default_override = None
    if settings["torch_settings"]["device"] == "cuda" and not (torch.version.cuda or torch.version.hip):
        return f"this stack's PyTorch ({torch.__version__}) is built for CPUs alone, so device: cuda cannot take effect"
    try:
        RunOptions.from_dict(_with_env_settings(settings, env_path="player"))
    except Exception as error:
        return f"mlagents-learn refuses its settings: {error or type(error).__name__}"
    return None


def _with_local_paths(value: Any, files: dict[str, str]) -> Any:
    """Returns the settings with the spec's name for each file replaced by its path here."""
    if isinstance(value, dict):
        return {key: _with_local_paths(item, files) for key, item in value.items()}
    return files.get(value, value) if isinstance(value, str) else value


def _accelerate(monitor: RunMonitor, options: RunOptions, adaptive: bool) -> None:
    """Installs mlagents-fast, and makes each fallback a warning of the run."""
    from mlagents_fast import self_check

    if fallback := self_check.fallback_message(options):
        if adaptive:
            monitor.fail(f"adaptive cannot take effect beside this ML-Agents. Without it, you get: {fallback}")
        monitor.warn(fallback)
        return
    from mlagents_fast import command, factory  # beside an unknown release, only the check shows that these load

    command.install(adaptive=adaptive)
    factory.FastTrainerFactory.report_fallback = monitor.warn  # type: ignore[method-assign, assignment]


def _measure_ceiling(monitor: RunMonitor, options: RunOptions) -> None:
    """Measures the ceiling with new players, on the run's cores. If that fails, the run still counts."""
    from mlagents_fast import ceiling

    logs = mkdtemp()
    with suppress(UnityException), free_ports(options.env_settings.num_envs) as port:
        monitor.add_to_record(ceiling_steps_per_second=ceiling.steps_per_second(options, port, logs, CEILING_SECONDS))
    shutil.rmtree(logs, ignore_errors=True)


def main(channel: socket.socket, arguments: TrainerArguments) -> None:
    """Trains the run that spec.json describes, and exits."""
    spec = json.loads(Path("spec.json").read_bytes())
    config = _with_env_settings(
        _with_local_paths(spec["trainer"], arguments.files),
        env_path=arguments.player,
        base_port=arguments.port,
        seed=spec["seed"],
    )
    config["checkpoint_settings"] = {"results_dir": ".", "run_id": "trainer", "resume": "resumed" in spec}
    Path("trainer.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    torch.set_num_threads(arguments.threads)
    die_on_interrupt()  # ML-Agents would treat Ctrl-C as a normal end
    listen_on_loopback()
    load_without_gpu()  # for an init_path from the user's own run
    monitor = MonitoredController.monitor = RunMonitor(spec, channel, "trainer/{}.onnx", arguments.host)
    MonitoredController.resumed_steps = spec.get("resumed", {}).get("steps", {})
    if "resumed" in spec:
        monitor.restore(checkpoint.read_state())
    MonitoredController.device = config["torch_settings"]["device"]
    learn.TrainerController = MonitoredController

    print_exception = threading.excepthook

    def thread_died(event: threading.ExceptHookArgs) -> None:  # the main loop would wait for it for ever
        print_exception(event)
        monitor.fail(f"{event.exc_type.__name__}: {event.exc_value}")

    threading.excepthook = thread_died
    options = learn.parse_command_line(["trainer.yaml"])
    if spec["factors"].get("accelerate"):
        _accelerate(monitor, options, adaptive=bool(spec["factors"].get("adaptive")))
    learn.run_cli(options)
    for writer in StatsReporter.writers:
        for events in getattr(writer, "summary_writers", {}).values():
            events.close()
    if spec["factors"].get("ceiling") and monitor.succeeded:
        _measure_ceiling(monitor, options)
    channel.close()  # or Windows would reset it, and drop what is unread
    os._exit(0)  # everything is written, and taking PyTorch down in order would cost each run a second


if __name__ == "__main__":
    main(join(sys.argv[1]), TrainerArguments.from_json(sys.argv[2]))
elif __name__ == "__mp_main__":  # this is a worker process, on a system that spawns them and does not fork
    listen_on_loopback()
