"""A game that is learnt in a few hundred steps, with the two faults that a CI gate must catch."""

import gymnasium
import numpy as np

CUES = 4


class Cue(gymnasium.Env):
    """The agent sees one of four cues, and is rewarded for the action of the same number."""

    def __init__(self, blind=False):
        self.blind = blind
        self.observation_space = gymnasium.spaces.Box(0, 1, (CUES,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(CUES)

    def _next_cue(self):
        self.cue = self.np_random.integers(CUES)
        return np.zeros(CUES, np.float32) if self.blind else np.eye(CUES, dtype=np.float32)[self.cue]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._next_cue(), {}

    def step(self, action):
        reward = float(action == self.cue)
        return self._next_cue(), reward, False, False, {}
