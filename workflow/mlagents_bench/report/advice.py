"""What to do with a result: the command that gives it, and what to try next."""

import json
import shlex
from typing import Any, NamedTuple, get_args

import numpy as np

from mlagents_bench import store
from mlagents_bench.analysis import stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.collect.schema import SPLIT
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.study import trainers, yamlfile
from mlagents_bench.study.environment import Example
from mlagents_bench.study.factors import NUMBERS

IN_YAML = ("default_settings", "behaviors", "environment_parameters")
FLAGGED = {"no_graphics", *(effect.key for effect in NUMBERS.values())}
WITH_THREADS = {
    "mlagents-learn": "from mlagents.trainers import learn; import torch; torch.set_num_threads({}); learn.main()",
    "mlagents-fast": "from mlagents.torch_utils import torch; torch.set_num_threads({}); import mlagents_fast.__main__",
}
FOR_A_STUDY = ("graphics", "cpus", "torch_threads", "accelerate", "device")
INSTALL = "mlagents-fast installs beside ML-Agents, from a clone of mlagents-bench: pip install ./workflow/accelerator"
DOING = {
    "environment_seconds": "on the players and its exchanges with them",
    "inference_seconds": "choosing actions",
    "update_seconds": "updating the model",
}


class Recipe(NamedTuple):
    command: str | None
    yaml: str
    remarks: list[str]


def recipe(
    configuration: store.Configuration, arm: Arm, file: str = "trainer.yaml", build: str = "YOUR_BUILD"
) -> Recipe | None:
    if not behaviors(configuration.trainer):
        return None
    factors, yaml = configuration.factors, _trainer_file(configuration.trainer)
    changed = {
        name: factors[name] for name, effect in NUMBERS.items() if factors.get(name) not in (None, effect.default)
    }
    if obstacle := _beyond_mlagents_learn(configuration):
        changed |= {name: factors[name] for name in FOR_A_STUDY if factors.get(name)}
        changed |= {"smt": False} if factors.get("smt") is False else {}
        changed |= {"player_args": factors["player_args"]} if factors.get("player_args") else {}
        defaults = f", and the line defaults: {json.dumps(changed, ensure_ascii=False)}" if changed else "."
        return Recipe(None, yaml, [f"{obstacle} Give a study this trainer file{defaults}"])
    program, threads = "mlagents-fast" if factors.get("accelerate") else "mlagents-learn", factors.get("torch_threads")
    words = ["python", "-c", WITH_THREADS[program].format(threads)] if threads else [program]
    words += [file, *([] if factors.get("mode") == "editor" else [f"--env={build}"])]
    words += [f"--{NUMBERS[name].key.replace('_', '-')}={value:g}" for name, value in changed.items()]
    words += [f"--torch-device={factors['device']}"] if factors.get("device") else []
    words += ["--no-graphics"] if factors.get("graphics") is False and factors.get("mode") != "editor" else []
    words += ["--env-args", *factors["player_args"]] if factors.get("player_args") else []
    if ("cpus" in factors or factors.get("smt") is False) and arm.runs:
        words = ["taskset", "--cpu-list", arm.runs[0]["cpu_set"].replace(" ", ","), *words]
    remarks = [f"{program} has no flag for torch_threads, so this starts it from Python."] * bool(threads)
    remarks += (
        [f"Run it in the same stack ({factors['stack']})."] if str(factors.get("stack")).startswith("own") else []
    )
    remarks += [INSTALL] * (program == "mlagents-fast")
    return Recipe(shlex.join(words), yaml, remarks)


def _beyond_mlagents_learn(configuration: store.Configuration) -> str | None:
    if configuration.framework != MLAGENTS:
        return "This is no mlagents-learn trainer."
    if configuration.engine == "builtin" and configuration.factors["environment"] not in get_args(Example):
        return "mlagents-learn alone cannot open a Gymnasium environment."
    return None


def _trainer_file(trainer: dict[str, Any]) -> str:
    settings = {key: trainer[key] for key in IN_YAML if trainer.get(key)}
    if engine := {key: value for key, value in trainer.get("engine_settings", {}).items() if key not in FLAGGED}:
        settings["engine_settings"] = engine
    return yamlfile.dump(settings)


def _remedies(part: str, configuration: store.Configuration) -> str:
    """Only what this configuration's trainer and mode allow, and what it does not have already."""
    factors = configuration.factors
    if part == "inference_seconds":
        instead = " in place of more players" if factors.get("envs", 1) > 1 else ""
        return f"more areas{instead}: they share one batch"
    if part == "update_seconds":
        kinds = {settings.get("trainer_type", "ppo") for settings in behaviors(configuration.trainer)}
        less = "a larger batch_size, fewer epochs" if kinds <= {"ppo", "poca"} else "a larger steps_per_update"
        return f"{less} or a smaller network, in a study with a goal"
    possible = {
        "more areas": True,
        "no graphics": factors.get("graphics") is not False,
        "more players while cores are free": "several players" not in trainers.named(configuration.framework).lacks
        and factors.get("mode") != "editor",
    }
    return ", or ".join(remedy for remedy, applies in possible.items() if applies)


def bottleneck(configuration: store.Configuration, arm: Arm) -> str | None:
    seconds = {column: stats.median(arm.known(column)).value for column in SPLIT}
    if not np.sum(list(seconds.values())) > 0:
        return None
    largest = max(seconds, key=lambda column: seconds[column])
    share = seconds[largest] / sum(seconds.values())
    advice = f"{configuration.name} spent {share:.0%} of its time {DOING[largest]}."
    advice += f" Try {_remedies(largest, configuration)}."
    run = arm.runs[0]
    if run["cpu_set"] and run["envs"] > (cpus := len(run["cpu_set"].split())):
        advice += f" Its {run['envs']} players shared {cpus} CPU{'s' * (cpus > 1)} with the trainer."
    return advice
