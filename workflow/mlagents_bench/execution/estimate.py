"""How long the runs may take, from what the probe saw of their players and of this host.

The trainer's part is a model of ML-Agents' costs. It was fitted to the stock runs of the `accelerator` study, and its
unit is the time that the probe took over a fixed piece of Python.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlagents_bench.contract import Settings, behaviors
from mlagents_bench.planning.describe import most_steps
from mlagents_bench.planning.plan import Run
from mlagents_bench.study.trainers import amount, is_on_policy
from mlagents_bench.system import host
from mlagents_bench.wording import count, duration

EXCHANGE, STEP, MINIBATCH, WEIGHT, START = 0.57, 0.12, 1.5, 1.5e-7, 2500  # the last is a job's start and end
OFF_POLICY = 3  # its minibatch, over PPO's
ACCELERATED = 4  # the stock trainer's own cost, over mlagents-fast's
DOUBT = 2


def seconds(run: Run, seen: Mapping[str, Any]) -> float | None:
    """To its budget. `seen` is the probe's visit."""
    if not (pace := seen.get("pace")):
        return None
    spec, unit, first = run.spec, seen["unit_seconds"], seen["behaviors"][0]
    settings = (behaviors(spec.trainer, first["name"]) or behaviors(spec.trainer))[0]
    inputs = sum(math.prod(sensor["shape"]) for sensor in first["observations"])
    own = unit * (EXCHANGE / pace["decisions"] + STEP + _updating(settings, inputs))
    game = pace["step_seconds"] / pace["decisions"] / min(spec.trainer["env_settings"]["num_envs"], len(host.cores()))
    per_step = own / (ACCELERATED if spec.accelerator else 1) + game
    training = most_steps(run) * len({behavior["name"] for behavior in seen["behaviors"]}) * per_step
    return float(START * unit + min(training, spec.budget.seconds or math.inf))


def _updating(settings: Settings, inputs: int) -> float:
    """For each step that is taken."""
    width, batch = amount(settings, "hidden_units"), amount(settings, "batch_size")
    minibatch = MINIBATCH + WEIGHT * batch * width * (inputs + width * (amount(settings, "num_layers") - 1))
    if is_on_policy(settings):
        return minibatch * amount(settings, "num_epoch") / batch
    return OFF_POLICY * minibatch / amount(settings, "steps_per_update")


def sentence(runs: Sequence[Run], each: Sequence[float | None]) -> str | None:
    if not runs or None in each:
        return None
    total, spec = sum(filter(None, each)), runs[0].spec
    most = DOUBT * total
    if spec.budget.seconds:  # no doubt about the trainer carries a run past that
        most = max(total, min(most, len(runs) * (spec.budget.seconds + 10)))
    said = f"{spec.study}: {count(len(runs), 'run')} will take roughly {duration(total)}"
    said += f" ({duration(total / DOUBT)} to {duration(most)})"
    if spec.goal or spec.budget.episodes:
        return f"{said}, or less as runs end early."
    return f"{said}."
