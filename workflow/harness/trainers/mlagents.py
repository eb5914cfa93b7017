"""Usage: python3 -m harness.trainers.mlagents CHANNEL ARGUMENTS

Runs `mlagents-learn` as released, or under `accelerate` with mlagents-fast in it. It has no stop at a reward and no
view of its step count from outside, so a subclass of its controller watches the training loop and ends it the way that
max_steps does.

It also runs in a user's own stack, from ML-Agents 0.30.0 on Python 3.8. So it imports only what is there.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attr
import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.settings import EnvironmentSettings, RunOptions, TrainerSettings
from mlagents.trainers.stats import ConsoleWriter, StatsReporter, StatsWriter
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs.exception import UnityException

from harness.loopback import listen_on_loopback
from harness.system.channel import join
from harness.system.interrupts import die_on_interrupt
from harness.trainers.arguments import TrainerArguments
from harness.watch import Watch

UPDATE_STAT = "Losses/Policy Loss"  # PPO, SAC and POCA report it once at the end of each update
EPISODE_STAT = "Environment/Episode Length"  # reported once as each episode ends
CEILING_SECONDS = 2.5
FIXED_WAIT = 60  # seconds, before 1.0.0 made that a setting
CENSUS_STEPS = 20  # agents are counted over each player's first steps, since they need not all decide at once


class Listener(StatsWriter):
    def __init__(self, watch: Watch, trainers: dict[str, Any]) -> None:
        self._watch, self._trainers = watch, trainers

    def on_add_stat(self, category: str, key: str, *_: object) -> None:
        if key == UPDATE_STAT:
            self._watch.updated(category, int(self._trainers[category].get_step))
        elif key == EPISODE_STAT:
            self._watch.episode_ended(category)

    def write_stats(self, category: str, values: dict[str, Any], step: int) -> None:
        self._watch.summary(category, step, {tag: float(stat.aggregated_value) for tag, stat in values.items()})


class WatchedController(TrainerController):
    watch: Watch
    device: str

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._agents: set[tuple[int, str, int]] = set()
        self._census: Counter[int] = Counter()
        console = next(writer for writer in StatsReporter.writers if isinstance(writer, ConsoleWriter))
        self.watch.start(console.training_start_time, torch.get_num_threads())
        StatsReporter.add_writer(Listener(self.watch, self.trainers))

    def start_learning(self, env_manager: Any) -> None:
        try:
            super().start_learning(env_manager)
        except Exception as error:  # said here, since closing a hung player takes the trainer a long time
            self.watch.fail(f"{type(error).__name__}: {error}")
            raise
        self.watch.ended()

    def _create_trainer_and_manager(self, env_manager: Any, behavior: str) -> None:
        super()._create_trainer_and_manager(env_manager, behavior)
        places = {weight.device for weight in env_manager.policies[behavior].actor.parameters()}
        if wrong := [place.type for place in places if place.type != self.device]:
            self.watch.fail(f"the model is on the {wrong[0]} device, and device is {self.device}")
        elif self.device == "cuda":
            self.watch.add_to_record(gpu=torch.cuda.get_device_name(places.pop()))

    def _register_new_behaviors(self, env_manager: Any, step_infos: list[Any]) -> None:
        super()._register_new_behaviors(env_manager, step_infos)
        for info in step_infos:
            if self._census[info.worker_id] < CENSUS_STEPS:
                self._census[info.worker_id] += 1
                for name, (asking, _) in info.current_all_step_result.items():
                    self._agents.update((info.worker_id, name, agent) for agent in asking.agent_id)

    def _not_done_training(self) -> bool:
        self.watch.connected()
        steps = {name: int(trainer.get_step) for name, trainer in self.trainers.items()}
        return self.watch.carry_on(steps, len(self._agents), trainer_done=not super()._not_done_training())

    def join_threads(self, timeout_seconds: float = 30.0) -> None:
        """The trainer waits one second for an update in progress, and would then export a half-updated model."""
        super().join_threads(timeout_seconds)


def _with(settings: dict[str, Any], **more: Any) -> dict[str, Any]:
    """With more env_settings, and without the one of ours that an older release would refuse."""
    env = {**settings["env_settings"], **more}
    if env["timeout_wait"] == FIXED_WAIT and "timeout_wait" not in attr.fields_dict(EnvironmentSettings):
        del env["timeout_wait"]
    return {**settings, "env_settings": env}


def refusal(settings: dict[str, Any], _: list[dict[str, Any]]) -> str | None:
    register_trainer_plugins()
    TrainerSettings.default_override = None
    if settings["torch_settings"]["device"] == "cuda" and not (torch.version.cuda or torch.version.hip):
        return f"this stack's PyTorch ({torch.__version__}) is built for CPUs alone, so device: cuda cannot take effect"
    try:
        RunOptions.from_dict(_with(settings, env_path="player"))
    except Exception as error:
        return f"mlagents-learn refuses its settings: {error or type(error).__name__}"
    return None


def located(value: Any, files: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: located(item, files) for key, item in value.items()}
    return files.get(value, value) if isinstance(value, str) else value


def _accelerate(watch: Watch) -> None:
    from mlagents_fast import command, factory

    command.install()
    factory.FastTrainerFactory.report_fallback = watch.warn  # type: ignore[method-assign, assignment]


def _measure_ceiling(watch: Watch, options: RunOptions) -> None:
    """With new players, on the run's cores. The run stands whatever becomes of this."""
    from harness.system.ports import free_ports
    from mlagents_fast import ceiling

    scratch = TemporaryDirectory(ignore_cleanup_errors=True)
    with suppress(UnityException), free_ports(options.env_settings.num_envs) as port, scratch as logs:
        watch.add_to_record(ceiling_steps_per_second=ceiling.steps_per_second(options, port, logs, CEILING_SECONDS))


def main(channel: socket.socket, arguments: TrainerArguments) -> None:
    spec = json.loads(Path("spec.json").read_bytes())
    config = _with(
        located(spec["trainer"], arguments.files),
        env_path=arguments.player,
        base_port=arguments.port,
        seed=spec["seed"],
    )
    config["checkpoint_settings"] = {"results_dir": ".", "run_id": "trainer"}
    Path("trainer.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    torch.set_num_threads(arguments.threads)
    die_on_interrupt()  # the trainer would take it for a normal end
    listen_on_loopback()
    watch = WatchedController.watch = Watch(spec, channel, model="trainer/{}.onnx")
    learn.TrainerController, WatchedController.device = WatchedController, config["torch_settings"]["device"]
    if spec["factors"].get("accelerate"):
        _accelerate(watch)

    def thread_died(event: threading.ExceptHookArgs) -> None:  # the main loop would wait for it for ever
        threading.__excepthook__(event)
        watch.fail(f"{event.exc_type.__name__}: {event.exc_value}")

    threading.excepthook = thread_died
    learn.run_cli(options := learn.parse_command_line(["trainer.yaml"]))
    for writer in StatsReporter.writers:
        for events in getattr(writer, "summary_writers", {}).values():
            events.close()
    if spec["factors"].get("ceiling") and watch.went_well:
        _measure_ceiling(watch, options)
    channel.close()  # or Windows would reset it, and drop what is unread
    os._exit(0)  # everything is written, and taking PyTorch down in order would cost each run a second


if __name__ == "__main__":
    main(join(sys.argv[1]), TrainerArguments.from_json(sys.argv[2]))
elif __name__ == "__mp_main__":  # a worker, on a system where that is no fork
    listen_on_loopback()
