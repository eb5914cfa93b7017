"""Usage: ceiling.py PLAYER PLAYERS AREAS SECONDS. The steps a second with a trainer that answers at once, at random."""

import sys
import tempfile
import time

import numpy as np
from mlagents.trainers.settings import RunOptions

from harness.system.ports import free_ports
from mlagents_fast.player import Launch
from mlagents_fast.players import Players

player, count, areas, seconds = sys.argv[1], *map(int, sys.argv[2:])
with free_ports(count) as port, tempfile.TemporaryDirectory() as logs:
    players = Players(Launch(player, True, False, 0, areas, 60, port, [], logs), RunOptions(), count)
    players.reset()
    ((name, spec),) = players.training_behaviors.items()
    drawn = np.random.default_rng(0).normal(0, 1 / 3, (1000, areas, spec.action_spec.continuous_size)).astype("f")
    began, answers, none = time.monotonic(), 0, np.zeros((areas, 0))
    while (spent := time.monotonic() - began) < seconds:
        for one in players._players:
            if one.waited is None:
                one.ask_to_step({name: (drawn[answers % len(drawn)], none)})
                answers += 1
        for one in players._wait(any):
            one._take()
    players.close()
print(answers * areas / spent)
