"""Usage: gradients.py ARGUMENTS. Trains with mlagents-fast, taking every other gradient from autograd.

It prints the median seconds of one step of the optimizer: by hand, and with autograd.
"""

import json
import runpy
import statistics
import sys
import time
from pathlib import Path

from mlagents_fast.learners.ppo import FastPPO

train_on_minibatch = FastPPO.train_on_minibatch
by_hand, with_autograd = [], []


def in_turn(self, rows):
    self.shared_critic = len(by_hand) > len(with_autograd)  # this flag makes it use ML-Agents' own update
    began = time.perf_counter()
    stats = train_on_minibatch(self, rows)
    times = with_autograd if self.shared_critic else by_hand
    times.append(time.perf_counter() - began)
    self.shared_critic = False
    return stats


FastPPO.train_on_minibatch = in_turn
sys.argv.insert(1, "fast")
runpy.run_path(str(Path(__file__).with_name("learn.py")))
print(json.dumps([statistics.median(by_hand), statistics.median(with_autograd)]))
