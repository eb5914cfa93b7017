"""Runs on the trainer stack: plays the built-in player from outside, and prints what it saw as JSON."""

import json
import sys

import numpy as np
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from harness.loopback import listen_on_loopback
from harness.system.ports import free_ports

POLICIES = {
    "seek": lambda seen: np.clip(seen[:, [0, 2]] - seen[:, [3, 5]] - 0.6 * seen[:, 6:8], -1, 1),
    "push": lambda seen: np.tile([1.0, 0.0], (len(seen), 1)),
    "right": lambda seen: np.full((len(seen), 1), 0.1),
    "left": lambda seen: np.full((len(seen), 1), -0.1),
}


def play(port, player, scene, policy, steps, areas=1, seed=1, parameters=None, uniform=None, time_scale=20):
    engine, channel = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration_parameters(time_scale=time_scale)
    for name, value in (parameters or {}).items():
        channel.set_float_parameter(name, value)
    for name, (low, high) in (uniform or {}).items():
        channel.set_uniform_sampler_parameters(name, low, high, 1)
    game = UnityEnvironment(
        player,
        base_port=port,
        seed=seed,
        num_areas=areas,
        no_graphics=True,
        side_channels=[engine, channel],
        additional_args=["--scene", scene, "-logFile", "/dev/null"],
    )
    game.reset()
    ((name, spec),) = game.behavior_specs.items()
    seen, ends = [], []
    for _ in range(steps):
        asking, ended = game.get_steps(name)
        seen.append(asking.obs[0].tolist())
        ends += zip(ended.reward.tolist(), ended.obs[0].tolist(), strict=True)
        game.set_actions(name, ActionTuple(continuous=POLICIES[policy](asking.obs[0])))
        game.step()
    game.reset()
    after_reset = [len(part) for part in game.get_steps(name)]
    game.close()
    shape = [spec.observation_specs[0].shape[0], spec.action_spec.continuous_size]
    return {"name": name, "shape": shape, "seen": seen, "ends": ends, "after_reset": after_reset}


listen_on_loopback()
with free_ports(1) as port:
    print(json.dumps(play(port, **json.loads(sys.argv[1]))))
