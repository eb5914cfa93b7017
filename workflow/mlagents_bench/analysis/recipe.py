"""How to train as a configuration does, outside a study: its trainer file, and the command."""

import json
from typing import Any, NamedTuple, get_args

from mlagents_bench import store
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.store.analysis import Command, Place
from mlagents_bench.study import yamlfile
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
BUILD = "YOUR_BUILD"


class Recipe(NamedTuple):
    command: Command  # empty where mlagents-learn cannot do it
    remarks: list[str]


def recipe(
    configuration: store.Configuration, arm: Arm, file: str | Place, build: str = BUILD, run_id: str = ""
) -> Recipe | None:
    if not behaviors(configuration.trainer):
        return None
    factors = configuration.factors
    changed = {
        name: factors[name] for name, effect in NUMBERS.items() if factors.get(name) not in (None, effect.default)
    }
    if obstacle := _beyond_mlagents_learn(configuration):
        changed |= {name: factors[name] for name in FOR_A_STUDY if factors.get(name)}
        changed |= {"smt": False} if factors.get("smt") is False else {}
        changed |= {"player_args": factors["player_args"]} if factors.get("player_args") else {}
        defaults = f", and the line defaults: {json.dumps(changed, ensure_ascii=False)}" if changed else "."
        return Recipe([], [f"{obstacle} Give a study this trainer file{defaults}"])
    program, threads = "mlagents-fast" if factors.get("accelerate") else "mlagents-learn", factors.get("torch_threads")
    words: Command = ["python", "-c", WITH_THREADS[program].format(threads)] if threads else [program]
    words += [file, *([] if factors.get("mode") == "editor" else [f"--env={build}"])]
    words += [f"--{NUMBERS[name].key.replace('_', '-')}={value:g}" for name, value in changed.items()]
    words += [f"--torch-device={factors['device']}"] if factors.get("device") else []
    words += ["--no-graphics"] if factors.get("graphics") is False and factors.get("mode") != "editor" else []
    words += [f"--run-id={run_id}"] if run_id else []
    words += ["--env-args", *factors["player_args"]] if factors.get("player_args") else []
    if ("cpus" in factors or factors.get("smt") is False) and arm.runs:
        words = ["taskset", "--cpu-list", arm.runs[0]["cpu_set"].replace(" ", ","), *words]
    remarks = [f"{program} has no flag for torch_threads, so this starts it from Python."] * bool(threads)
    remarks += (
        [f"Run it in the same stack ({factors['stack']})."] if str(factors.get("stack")).startswith("own") else []
    )
    remarks += [INSTALL] * (program == "mlagents-fast")
    return Recipe(words, remarks)


def of_study(manifest: store.Manifest, configuration: store.Configuration, arm: Arm, run_id: str = "") -> Recipe | None:
    """With the trainer file that the report writes."""
    file = Place(path=f"{manifest.name}/{store.trainer_file(configuration.name)}")
    return recipe(configuration, arm, file, run_id=run_id)


def _beyond_mlagents_learn(configuration: store.Configuration) -> str | None:
    if configuration.framework != MLAGENTS:
        return "This is no mlagents-learn trainer."
    if configuration.engine == "builtin" and configuration.factors["environment"] not in get_args(Example):
        return "mlagents-learn alone cannot open a Gymnasium environment."
    return None


def trainer_file(trainer: dict[str, Any]) -> str:
    """Without what the command says."""
    settings = {key: trainer[key] for key in IN_YAML if trainer.get(key)}
    if engine := {key: value for key, value in trainer.get("engine_settings", {}).items() if key not in FLAGGED}:
        settings["engine_settings"] = engine
    return yamlfile.dump(settings)
