"""Runs on the trainer stack: prints how many transforms Panda3D holds after a thousand ticks."""

import json
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])

from panda3d.core import TransformState

from builtin_player.scenes import SCENES
from builtin_player.settings import Settings

scene = SCENES["rollerball"](json.loads(Path(sys.argv[2]).read_text()), 1, 1, Settings())
(agent,) = scene.agents
agent.restart()
for _ in range(1000):
    agent.action = (1, 0.3)
    if agent.act():
        agent.restart()
    scene.simulate()
print(TransformState.get_num_states())
