"""Runs on the trainer stack: feeds a MatchTracker the steps that it is given as JSON, and prints its games."""

import json
import sys

import numpy as np
from mlagents_envs.base_env import ActionSpec, DecisionSteps, TerminalSteps

from harness.matches import MatchTracker
from harness.opponents import random_model

ACTIONS = ActionSpec.create_discrete((2,))


def games(steps, wanted=10, max_steps=100):
    """A step is the deciding agents as [id, group], and the ending ones as [id, reward, group reward, interrupted]."""
    tracker = MatchTracker(wanted, max_steps, ACTIONS)
    for deciding, ending in steps:
        agents, groups = np.array(deciding, int).reshape(-1, 2).T
        ended, rewards, group_rewards, interrupted = np.array(ending, int).reshape(-1, 4).T
        tracker.advance(
            DecisionSteps([], 0 * agents, agents, None, groups, 0 * agents),
            TerminalSteps([], rewards, interrupted.astype(bool), ended, 0 * ended, group_rewards),
            random_model(ACTIONS),
        )
    return [game.result for game in tracker.games]


print(json.dumps({name: games(**case) for name, case in json.loads(sys.argv[1]).items()}))
