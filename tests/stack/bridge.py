"""Usage: bridge.py PLAYER. Drives the Echo environment from outside, and prints what comes back."""

import json
import sys

import numpy as np
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment

from harness.loopback import listen_on_loopback
from harness.system.ports import free_ports

listen_on_loopback()
with free_ports(1) as port:
    player = UnityEnvironment(sys.argv[1], base_port=port, num_areas=2, seed=5)
player.reset()
((name, spec),) = player.behavior_specs.items()
seen = {"name": name, "actions": spec.action_spec, "first": player.get_steps(name)[0].obs[0].tolist(), "steps": []}
seen["sensors"] = [(sensor.name, sensor.shape) for sensor in spec.observation_specs]
for modes in ([0, 1], [0, 2], [1, 0]):
    discrete = np.array([[1, 2, modes[0]], [0, 0, modes[1]]])
    player.set_actions(name, ActionTuple(np.array([[-1, 0.5], [3, -1]]), discrete))
    player.step()
    asking, ended = player.get_steps(name)
    step = {"observations": [sensor.tolist() for sensor in asking.obs], "rewards": asking.reward.tolist()}
    seen["steps"].append(step | {"ended": [ended.agent_id.tolist(), ended.interrupted.tolist(), ended.reward.tolist()]})
player.close()
print(json.dumps(seen))
