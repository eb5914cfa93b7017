"""The most that any trainer could get from these players: one that reads each message, and answers at random."""

import itertools
import time

import numpy as np
from mlagents.trainers.settings import RunOptions

from mlagents_fast.layout import Array
from mlagents_fast.player import Launch
from mlagents_fast.players import Players

DRAWN = 4096  # actions, beforehand
WARM_UP = 0.2  # of the seconds


def steps_per_second(options: RunOptions, port: int, logs: str, seconds: float) -> float:
    env, engine = options.env_settings, options.engine_settings
    graphics = engine.no_graphics, engine.no_graphics_monitor
    launch = Launch(env.env_path, *graphics, env.seed, env.num_areas, env.timeout_wait, port, env.env_args, logs)
    players = Players(launch, options, env.num_envs)
    try:
        players.reset({name: own.curriculum[0].value for name, own in (options.environment_parameters or {}).items()})
        drawn = {name: spec.action_spec.random_action(DRAWN) for name, spec in players.training_behaviors.items()}
        places = itertools.count(0, 101)

        def at_random(name: str, agents: int) -> tuple[Array, Array]:
            own = drawn.get(name) or players.training_behaviors[name].action_spec.empty_action(DRAWN)
            rows = (np.arange(agents) + next(places)) % DRAWN
            return own.continuous[rows], own.discrete[rows]

        for share in (WARM_UP, 1):
            began, steps = time.monotonic(), 0
            while (spent := time.monotonic() - began) < share * seconds:
                steps += players.step_with(at_random)
        return steps / spent
    finally:
        players.close()
