"""Lets a run's saved models play: evaluation-spec.json in, evaluation.json out."""

import os
from pathlib import Path
from typing import Any

from mlagents_envs.exception import UnityException

from harness import episodes, gym, reasons, trainers
from harness.contract import EVALUATION, EVALUATION_SPEC, Evaluation, Launch, Play
from harness.job import Failure, read, tail, write_record
from harness.loopback import listen_on_loopback
from harness.players import LOGS
from harness.system.launching import player_launcher, start_display
from harness.system.ports import free_ports


def evaluate(launch: Launch) -> None:
    asked = read(EVALUATION_SPEC, Play)
    engine, env = (asked.settings[key] for key in ("engine_settings", "env_settings"))
    listen_on_loopback()
    gym.ask_for_account()
    try:
        if not engine["no_graphics"]:
            start_display(engine["width"], engine["height"])
        load = trainers.model_module(launch.trainer).load
        models = {name: _with_heartbeat(load(Path(launch.files[path]))) for name, path in (asked.models or {}).items()}
        with free_ports(1) as port:
            record = Evaluation(behaviors=episodes.evaluate(player_launcher(launch.player), port, models, asked))
    except (Failure, UnityException, RuntimeError) as error:
        reason = reasons.explain(f"{type(error).__name__}: {error}", None, False, env["timeout_wait"])
        record = Evaluation(reason=reason.removeprefix("the trainer stopped: "), log_end=tail(*LOGS))
        gym.blame(record)
    write_record(EVALUATION, record)


def _with_heartbeat(model: episodes.Model) -> episodes.Model:
    """The launcher gives up on a job that is silent for long."""

    def act(asking: Any, lengths: list[int]) -> Any:
        os.write(1, b"\n")
        return model(asking, lengths)

    return act
