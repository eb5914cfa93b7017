"""What to do with a result: the command that gives it, and what to try next."""

import io
import shlex
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML

from mlagents_bench import stack, store
from mlagents_bench.analysis import stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.collect.schema import SPLIT

FLAGS = {
    "envs": ("--num-envs", 1),
    "areas": ("--num-areas", 1),
    "time_scale": ("--time-scale", 20),
    "width": ("--width", 84),
    "height": ("--height", 84),
    "timeout_wait": ("--timeout-wait", 60),
}
IN_YAML = ("default_settings", "behaviors", "environment_parameters")
NO_FACTOR = ("quality_level", "target_frame_rate", "capture_frame_rate")
NEXT = {
    "environment_seconds": (
        "on the players and its exchanges with them",
        "more areas, no graphics, or more players while cores are free",
    ),
    "inference_seconds": (
        "choosing actions",
        "more areas in place of more players: only one player's agents share a batch",
    ),
    "update_seconds": (
        "updating the model",
        "a larger batch_size, fewer epochs or a smaller network, in a study with a goal",
    ),
}


class Recipe(NamedTuple):
    command: str | None
    yaml: str
    remarks: list[str]


def recipe(configuration: store.Configuration, arm: Arm) -> Recipe | None:
    factors = configuration.factors
    if not store.behaviors(configuration.trainer):
        return None
    words = ["mlagents-learn", "trainer.yaml", *([] if factors.get("mode") == "editor" else ["--env=YOUR_BUILD"])]
    words += [
        f"{flag}={factors[name]:g}" for name, (flag, default) in FLAGS.items() if factors.get(name, default) != default
    ]
    words += ["--no-graphics"] if factors.get("graphics") is False and factors.get("mode") != "editor" else []
    words += ["--env-args", *factors["player_args"]] if factors.get("player_args") else []
    remarks = []
    if ("cpus" in factors or factors.get("smt") is False) and arm.runs:
        words = ["taskset", "--cpu-list", arm.runs[0]["cpu_set"].replace(" ", ","), *words]
    if "torch_threads" in factors:
        remarks.append(
            f"mlagents-learn has no flag for torch_threads: call torch.set_num_threads({factors['torch_threads']})."
        )
    settings: dict[str, Any] = {key: configuration.trainer[key] for key in IN_YAML if configuration.trainer.get(key)}
    if engine := {
        key: value for key, value in configuration.trainer.get("engine_settings", {}).items() if key in NO_FACTOR
    }:
        settings["engine_settings"] = engine
    text, yaml = io.StringIO(), YAML()
    yaml.dump(settings, text)
    if configuration.framework != stack.MLAGENTS:
        return Recipe(None, text.getvalue(), ["This is no mlagents-learn trainer. Give a study these settings."])
    return Recipe(shlex.join(words), text.getvalue(), remarks)


def bottleneck(name: str, arm: Arm) -> str | None:
    seconds = {column: stats.median(arm.known(column)).value for column in SPLIT}
    if not np.sum(list(seconds.values())) > 0:
        return None
    largest = max(seconds, key=lambda column: seconds[column])
    doing, remedy = NEXT[largest]
    advice = f"{name} spent {seconds[largest] / sum(seconds.values()):.0%} of its time {doing}. Try {remedy}."
    run = arm.runs[0]
    if run["cpu_set"] and run["envs"] > (cpus := len(run["cpu_set"].split())):
        advice += f" Its {run['envs']} players shared {cpus} CPU{'s' * (cpus > 1)} with the trainer."
    return advice
