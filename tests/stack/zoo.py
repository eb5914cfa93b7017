"""Usage: zoo.py PLAYER PLAY. Plays a PettingZoo scene from outside, and prints each step that the player sends.

PLAY is JSON, with a `scene` file, a number of `areas`, and a list of `moves`, one for each exchange. A move is "reset",
or else the ids of the sheep of zoo_games.Herd that answer wrongly. Other agents take the first allowed action.
"""

import json
import sys

import numpy as np
from mlagents_envs.exception import UnityException

from harness import gym
from harness.loopback import listen_on_loopback
from harness.players import ConfiguredEnvironment
from harness.system.ports import free_ports


def sent(player):
    steps = []
    for name in sorted(player.behavior_specs):
        asking, ended = player.get_steps(name)
        for step in (*ended.values(), *asking.values()):
            mask = getattr(step, "action_mask", None)
            steps.append(
                {
                    "behavior": name,
                    "agent": int(step.agent_id),
                    "end": {True: "truncated", False: "terminated", None: None}[getattr(step, "interrupted", None)],
                    "observation": np.concatenate(step.obs).tolist(),
                    "reward": float(step.reward),
                    "forbidden": np.flatnonzero(np.concatenate(mask)).tolist() if mask else None,
                    "group": int(step.group_id),
                    "group_reward": float(step.group_reward),
                }
            )
    return steps


def answer(player, wrong):
    for name, spec in player.behavior_specs.items():
        asking, _ = player.get_steps(name)
        actions = spec.action_spec.empty_action(len(asking))
        if name.startswith(("Herd", "sheep")):
            actions.add_discrete(asking.obs[0].astype(int) ^ np.isin(asking.agent_id, wrong)[:, None])
        elif asking.action_mask:
            actions.add_discrete(asking.action_mask[0].argmin(axis=1)[:, None])
        player.set_actions(name, actions)


def play(executable, scene, areas, moves):
    gym.request_reports()
    env = {"num_areas": areas, "env_args": ["--scene", scene], "timeout_wait": 60}
    exchanges = []
    try:
        with free_ports(1) as port:
            settings = {"env_settings": env, "engine_settings": {"no_graphics": True}}
            player = ConfiguredEnvironment(executable, port, 5, settings)
        try:
            for move in ["reset", *moves]:
                if move == "reset":
                    player.reset()
                else:
                    answer(player, move)
                    player.step()
                exchanges.append(sent(player))
        finally:
            player.close()
    except UnityException:
        pass
    return {"exchanges": exchanges, "specs": gym.read(gym.SPECS), "fault": gym.read(gym.FAULT)}


listen_on_loopback()
print(json.dumps(play(sys.argv[1], **json.loads(sys.argv[2]))))
