"""Estimates how long runs will take, from what the probe measured of their players and of this host.

The trainer's part is a linear model of ML-Agents' costs, fitted to the stock runs of the `accelerator` study. The costs
are in units of the time that the probe took over a fixed piece of Python, so that they carry over to other hosts.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlagents_bench.contract import Settings, behaviors
from mlagents_bench.planning.describe import most_steps
from mlagents_bench.planning.plan import Run
from mlagents_bench.study import sb3_schema
from mlagents_bench.study.trainers import amount, is_on_policy
from mlagents_bench.system import host
from mlagents_bench.wording import count, duration

EXCHANGE_COST = 0.57  # for each exchange with a player
STEP_COST = 0.12  # for each agent in it
MINIBATCH_COST = 1.5
WEIGHT_COST = 1.5e-7  # for each weight of the network and each sample of a minibatch
JOB_COST = 2500  # for a job's start and end
OFF_POLICY_FACTOR = 3  # SAC's cost for a minibatch, over PPO's
SB3_GRADIENT_COSTS = {"sb3_ppo": 1.0, "sb3_sac": 5.0, "sb3_dqn": 1.0}  # for a gradient step, at about its default sizes
ACCELERATOR_FACTOR = 4  # the stock trainer's own cost, over mlagents-fast's
UNCERTAINTY = 2  # An estimate is good to about this factor.
JOB_SECONDS = 10  # the most that a run takes beyond its budget


def seconds(run: Run, probed: Mapping[str, Any]) -> float | None:
    """Returns the seconds that a run takes to spend its budget, or None if the probe has not timed its player."""
    pace = probed.get("pace")
    if not pace:
        return None
    spec, unit = run.spec, probed["unit_seconds"]
    behavior = probed["behaviors"][0]
    settings = (behaviors(spec.trainer, behavior["name"]) or behaviors(spec.trainer))[0]
    inputs = sum(math.prod(sensor["shape"]) for sensor in behavior["observations"])
    trainer_seconds = unit * (EXCHANGE_COST / pace["decisions"] + STEP_COST + _update_cost(settings, inputs))
    if spec.accelerator:
        trainer_seconds /= ACCELERATOR_FACTOR
    parallel_players = min(spec.trainer["env_settings"]["num_envs"], len(host.cores()))
    exchange_seconds = pace["step_seconds"] + spec.factors.get("step_cost_ms", 0) / 1000  # the probe does not pay that
    game_seconds = exchange_seconds / pace["decisions"] / parallel_players
    steps = most_steps(run) * len({behavior["name"] for behavior in probed["behaviors"]})
    return float(JOB_COST * unit + min(steps * (trainer_seconds + game_seconds), spec.budget.seconds or math.inf))


def _update_cost(settings: Settings, inputs: int) -> float:
    """Returns the cost of updating the model, for each step that is taken."""
    if cost := SB3_GRADIENT_COSTS.get(settings["trainer_type"]):
        return cost * sb3_schema.gradient_steps_per_step(settings)
    width, batch_size = amount(settings, "hidden_units"), amount(settings, "batch_size")
    weights = width * (inputs + width * (amount(settings, "num_layers") - 1))
    minibatch_cost = MINIBATCH_COST + WEIGHT_COST * batch_size * weights
    if is_on_policy(settings):
        return minibatch_cost * amount(settings, "num_epoch") / batch_size
    return OFF_POLICY_FACTOR * minibatch_cost / amount(settings, "steps_per_update")


def sentence(runs: Sequence[Run], estimates: Sequence[float | None]) -> str | None:
    """Words the total for one study's runs, with its range. Returns None unless every run has an estimate."""
    if not runs or None in estimates:
        return None
    total, spec = sum(filter(None, estimates)), runs[0].spec
    longest = UNCERTAINTY * total
    if spec.budget.seconds:
        longest = max(total, min(longest, len(runs) * (spec.budget.seconds + JOB_SECONDS)))
    text = f"{spec.study}: {count(len(runs), 'run')} will take roughly {duration(total)}"
    text += f" ({duration(total / UNCERTAINTY)} to {duration(longest)})"
    if spec.goal or spec.budget.episodes:
        return f"{text}, or less as runs end early."
    return f"{text}."
