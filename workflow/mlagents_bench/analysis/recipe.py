"""How to train as a configuration does, outside a study: its trainer file, and the command."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple, get_args

from mlagents_bench import store
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.store.analysis import Command, Place
from mlagents_bench.study import yamlfile
from mlagents_bench.study.environment import Example
from mlagents_bench.study.factors import NUMBERS
from mlagents_bench.system import host

IN_YAML = ("default_settings", "behaviors", "environment_parameters")
FLAGGED = {"no_graphics", *(effect.key for effect in NUMBERS.values())}
# For what has no flag: how to start each program from Python, as its import of torch and its call.
FROM_PYTHON = {
    "mlagents-learn": ("from mlagents.trainers import learn; import torch", "learn.main()"),
    "mlagents-fast": ("from mlagents.torch_utils import torch", "import mlagents_fast.__main__"),
}
HIDE_GPU = "import os; os.environ.update(CUDA_VISIBLE_DEVICES=str(-1))"
FOR_A_STUDY = ("graphics", "cpus", "torch_threads", "accelerate", "device")
INSTALL = "Install it beside ML-Agents 1.1.0, from a clone of mlagents-bench: pip install ./workflow/accelerator"
BUILD = "YOUR_BUILD"


class Recipe(NamedTuple):
    command: Command  # empty where mlagents-learn cannot do it
    remarks: list[str]


def recipe(
    configuration: store.Configuration,
    arm: Arm,
    file: str | Place,
    build: str = BUILD,
    run_id: str = "",
    spelt_out: Collection[str] = (),
) -> Recipe | None:
    """None if its trainer file is unknown. The factors in `spelt_out` get their flag even at its default."""
    if not behaviors(configuration.trainer):
        return None
    factors = configuration.factors
    changed = {
        name: factors[name]
        for name, effect in NUMBERS.items()
        if factors.get(name) is not None and (factors[name] != effect.default or name in spelt_out)
    }
    if obstacle := _beyond_mlagents_learn(configuration):
        changed |= {name: factors[name] for name in FOR_A_STUDY if factors.get(name)}
        changed |= {"smt": False} if factors.get("smt") is False else {}
        changed |= {"player_args": factors["player_args"]} if factors.get("player_args") else {}
        defaults = f", and the line defaults: {json.dumps(changed, ensure_ascii=False)}" if changed else "."
        return Recipe([], [f"{obstacle} Give a study this trainer file{defaults}"])
    program, threads = "mlagents-fast" if factors.get("accelerate") else "mlagents-learn", factors.get("torch_threads")
    hides_gpu = program == "mlagents-learn" and _must_hide_gpu(configuration, arm)
    words = _program(program, threads, hides_gpu)
    words += [file, *([] if factors.get("mode") == "editor" else [f"--env={build}"])]
    words += [f"--{NUMBERS[name].key.replace('_', '-')}={value:g}" for name, value in changed.items()]
    words += [f"--torch-device={factors['device']}"] if factors.get("device") else []
    words += ["--no-graphics"] if factors.get("graphics") is False and factors.get("mode") != "editor" else []
    words += [f"--run-id={run_id}"] if run_id else []
    words += ["--env-args", *factors["player_args"]] if factors.get("player_args") else []
    if ("cpus" in factors or factors.get("smt") is False) and arm.runs:
        words = ["taskset", "--cpu-list", arm.runs[0]["cpu_set"].replace(" ", ","), *words]
    remarks = [f"{program} has no flag for torch_threads, so this starts it from Python."] * bool(threads)
    if hides_gpu:
        remarks.append("ML-Agents 1.1 uses any GPU that it sees, whatever the flag says, so this hides it first.")
    remarks += (
        [f"Run it in the same stack ({factors['stack']})."] if str(factors.get("stack")).startswith("own") else []
    )
    remarks += [INSTALL] * (program == "mlagents-fast")
    return Recipe(words, remarks)


def _must_hide_gpu(configuration: store.Configuration, arm: Arm) -> bool:
    """From 1.1 on, mlagents-learn takes any GPU that it sees, and then crashes if it is told to use the CPU."""
    device = configuration.factors.get("device")
    if configuration.engine:  # our own runs are on the CPU unless they say otherwise
        return device != "cuda" and host.has_gpu()
    run = arm.runs[0] if arm.runs else {}
    is_older = (run.get("mlagents_version") or "").startswith(("0.", "1.0."))
    return device == "cpu" and not is_older and not (run.get("torch_version") or "").endswith("+cpu")


def _program(name: str, threads: int | None, hides_gpu: bool) -> Command:
    if not (threads or hides_gpu):
        return [name]
    imports, call = FROM_PYTHON[name]
    statements = [HIDE_GPU, imports] if hides_gpu else [imports]
    statements += [f"torch.set_num_threads({threads})"] if threads else []
    return ["python", "-c", "; ".join([*statements, call])]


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
