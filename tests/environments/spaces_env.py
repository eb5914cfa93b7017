"""A user's own environments. Each checks what it is given, so a wrong action fails the run."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Guess(gymnasium.Env):
    """Name the lit lamp of two, for a random number of steps. `shape` says how the action is declared."""

    def __init__(self, shape="scalar", fault=None):
        self.fault, self.steps = fault, 0
        self.observation_space = spaces.Discrete(2)
        self.action_space = {
            "scalar": spaces.Discrete(2),
            "box": spaces.Box(0, 1, (1,), np.int32),
            "multi": spaces.MultiDiscrete([2]),
            "real": spaces.Box(0, 1, (1,)),
            "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
            "text": spaces.Text(5),
            "nested": spaces.Dict(a=spaces.Dict(b=spaces.Discrete(2))),
        }[shape]

    def light(self):
        self.lamp = int(self.np_random.integers(2))
        return self.lamp

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.light(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        if self.fault == "raise" and self.steps == 3:
            raise ValueError("the <lamp> broke")
        if self.fault == "shape":
            return [0, 1], 0, False, False, {}
        if self.fault == "old":
            return 0, 0, False, {}
        reward = float(np.ravel(action)[0] == self.lamp)
        return self.light(), reward, self.np_random.random() < 0.1, False, {}


class Echo(gymnasium.Env):
    """Observes its last action. It terminates when `mode` is 4, and is truncated at its third step."""

    action_space = spaces.Dict(
        force=spaces.Box(np.float32([0, -10]), np.float32([4, 30])),
        gears=spaces.MultiDiscrete([2, 3], start=[10, 20]),
        mode=spaces.Discrete(3, start=2),
    )
    observation_space = spaces.Dict(
        force=spaces.Box(-99, 99, (2, 1)), gears=spaces.Box(0, 99, (2,), int), mode=spaces.Discrete(3, start=2)
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return {"force": self.np_random.random((2, 1)), "gears": [0, 0], "mode": 2}, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        seen = action | {"force": action["force"].reshape(2, 1)}
        return seen, action["force"][0], action["mode"] == 4, self.steps == 3, {}


class Lamps(Guess):
    """It draws itself: white after a right guess, and black after a wrong one."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None, fault=None):
        super().__init__()
        self.render_mode, self.broken, self.right = render_mode, fault, 0

    def step(self, action):
        result = super().step(action)
        self.right = result[1]
        return result

    def render(self):
        print({"not": "JSON"}, flush=True)
        assert self.render_mode == "rgb_array" and not self.broken, "no <brush>"
        return np.full((20, 30, 3), 255 * self.right, np.uint8)
