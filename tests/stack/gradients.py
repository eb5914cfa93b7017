"""Usage: gradients.py ARGUMENTS. Trains with mlagents-fast, taking every other gradient from autograd.

It prints the median seconds of one step of the optimizer: by hand, and with autograd.
"""

import json
import runpy
import statistics
import sys
import time
from pathlib import Path

from mlagents_fast.ppo import FastPPO

learn, spent = FastPPO.learn, ([], [])


def in_turn(self, rows):
    self.shared_critic = len(spent[0]) > len(spent[1])  # with which it keeps to ML-Agents' own update
    began, reported = time.perf_counter(), learn(self, rows)
    spent[self.shared_critic].append(time.perf_counter() - began)
    self.shared_critic = False
    return reported


FastPPO.learn, sys.argv[1:1] = in_turn, ["fast"]
runpy.run_path(str(Path(__file__).with_name("learn.py")))
print(json.dumps(list(map(statistics.median, spent))))
