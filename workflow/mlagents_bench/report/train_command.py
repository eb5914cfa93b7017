"""Builds the command and the trainer file with which a user can train as a configuration does, outside a study."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple, get_args

from mlagents_bench import store
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.contract import MLAGENTS, behaviors
from mlagents_bench.study import trainers, yamlfile
from mlagents_bench.study.environment import Example
from mlagents_bench.study.factors import NUMBERS
from mlagents_bench.system import host
from mlagents_bench.wording import CommandWords, ResultsPath

YAML_SECTIONS = ("default_settings", "behaviors", "environment_parameters")
SET_BY_FLAGS = {"no_graphics", *(effect.key for effect in NUMBERS.values())}
# Some settings have no flag, so the program is started from Python. These are its imports, and its call.
FROM_PYTHON = {
    "mlagents-learn": ("from mlagents.trainers import learn; import torch", "learn.main()"),
    "mlagents-fast": ("from mlagents.torch_utils import torch", "import mlagents_fast.__main__"),
}
HIDE_GPU = "import os; os.environ.update(CUDA_VISIBLE_DEVICES=str(-1))"
STUDY_FACTORS = ("graphics", "cpus", "torch_threads", "accelerate", "adaptive", "device")
INSTALL = (
    "The command mlagents-bench train takes the same arguments as mlagents-fast, and needs no ML-Agents. To install "
    "mlagents-fast beside your own, run this in a clone of mlagents-bench: pip install ./workflow/accelerator"
)
BUILD = "YOUR_BUILD"


class TrainCommand(NamedTuple):
    """A command, and what the user must know to run it."""

    command: CommandWords  # empty where mlagents-learn cannot do it
    remarks: list[str]


def train_command(
    configuration: store.Configuration,
    arm: Arm,
    file: str | ResultsPath,
    build: str = BUILD,
    run_id: str = "",
    explicit: Collection[str] = (),
) -> TrainCommand | None:
    """Returns the command for a configuration, or None if its trainer settings are unknown.

    Args:
        arm: Its runs, which tell the CPUs and the versions that it had.
        file: The trainer file to name.
        build: The player to name.
        explicit: The factors that get their flag even at its default value.
    """
    if not behaviors(configuration.trainer):
        return None
    factors = configuration.factors
    changed = {
        name: factors[name]
        for name, effect in NUMBERS.items()
        if factors.get(name) is not None and (factors[name] != effect.default or name in explicit)
    }
    if obstacle := _beyond_mlagents_learn(configuration):
        changed |= {name: factors[name] for name in (*STUDY_FACTORS, "player_args") if factors.get(name)}
        if factors.get("smt") is False:
            changed["smt"] = False
        defaults = f", and the line defaults: {json.dumps(changed, ensure_ascii=False)}" if changed else "."
        return TrainCommand([], [f"{obstacle} Give a study this trainer file{defaults}"])

    is_fast = bool(factors.get("accelerate"))
    program = "mlagents-fast" if is_fast else "mlagents-learn"
    threads = factors.get("torch_threads")
    hides_gpu = not is_fast and _must_hide_gpu(configuration, arm)
    is_build = factors.get("mode") not in ("editor", "attached")
    start, install = fast_program(arm, threads) if is_fast else (_program(program, threads, hides_gpu), "")
    command = [*start, file]
    if factors.get("adaptive"):
        command.append("--adaptive")
    if is_build:
        command.append(f"--env={build}")
    command += [f"--{NUMBERS[name].key.replace('_', '-')}={value:g}" for name, value in changed.items()]
    if factors.get("device"):
        command.append(f"--torch-device={factors['device']}")
    if is_build and factors.get("graphics") is False:
        command.append("--no-graphics")
    if run_id:
        command.append(f"--run-id={run_id}")
    if factors.get("player_args"):
        command += ["--env-args", *factors["player_args"]]
    if ("cpus" in factors or factors.get("smt") is False) and arm.runs:
        command = ["taskset", "--cpu-list", arm.runs[0]["cpu_set"].replace(" ", ","), *command]

    remarks = []
    if threads:
        remarks.append(f"{program} has no flag for torch_threads, so this starts it from Python.")
    if hides_gpu:
        remarks.append("ML-Agents 1.1 uses any GPU that it sees, whatever the flag says, so this hides it first.")
    if str(factors.get("stack")).startswith("own"):
        remarks.append(f"Run it in the same stack ({factors['stack']}).")
    has_it_already = not configuration.engine and arm.runs and arm.runs[0].get("accelerate")  # an imported run did
    if install and not has_it_already:
        remarks.append(install)
    return TrainCommand(command, remarks)


def fast_program(arm: Arm, threads: int | None = None) -> tuple[CommandWords, str]:
    """Returns the words that start mlagents-fast for the owner of these runs, and a remark on how to get it."""
    version = arm.runs[0].get("mlagents_version") if arm.runs else None
    if version and trainers.is_too_old(version):
        remark = (
            f"mlagents-fast cannot run beside ML-Agents {version}, so this command brings its own, newer ML-Agents."
        )
        return ["mlagents-bench", "train"], remark
    return _program("mlagents-fast", threads, hides_gpu=False), INSTALL


def _must_hide_gpu(configuration: store.Configuration, arm: Arm) -> bool:
    """From 1.1 on, mlagents-learn takes any GPU that it sees, and then crashes if it is told to use the CPU."""
    device = configuration.factors.get("device")
    if configuration.engine:  # our own runs are on the CPU unless they say otherwise
        return device != "cuda" and host.has_gpu()
    run = arm.runs[0] if arm.runs else {}
    is_older = (run.get("mlagents_version") or "").startswith(("0.", "1.0."))
    return device == "cpu" and not is_older and not (run.get("torch_version") or "").endswith("+cpu")


def _program(name: str, threads: int | None, hides_gpu: bool) -> CommandWords:
    if not (threads or hides_gpu):
        return [name]
    imports, call = FROM_PYTHON[name]
    statements = [HIDE_GPU, imports] if hides_gpu else [imports]
    if threads:
        statements.append(f"torch.set_num_threads({threads})")
    return ["python", "-c", "; ".join([*statements, call])]


def _beyond_mlagents_learn(configuration: store.Configuration) -> str | None:
    if configuration.framework != MLAGENTS:
        return "This is no mlagents-learn trainer."
    if configuration.engine == "builtin" and configuration.factors["environment"] not in get_args(Example):
        return "mlagents-learn alone cannot open a Gymnasium or PettingZoo environment."
    return None


def trainer_yaml(trainer: dict[str, Any]) -> str:
    """Returns the text of a trainer file, without the settings that the command gives as flags."""
    settings = {key: trainer[key] for key in YAML_SECTIONS if trainer.get(key)}
    if engine := {key: value for key, value in trainer.get("engine_settings", {}).items() if key not in SET_BY_FLAGS}:
        settings["engine_settings"] = engine
    return yamlfile.dump(settings)
