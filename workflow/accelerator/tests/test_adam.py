"""FlatAdam against PyTorch's Adam."""

import copy
import unittest

import helpers  # noqa: F401 (it selects the CPU)
from mlagents.torch_utils import torch

from mlagents_fast.learners.adam import FlatAdam


def train(network, adam, seeds):
    """Takes one step for each seed, on a random batch."""
    for seed in seeds:
        torch.manual_seed(seed)
        adam.zero_grad()
        network(torch.randn(8, 5)).square().mean().backward()
        adam.step()


class AdamTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.network = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.SiLU(), torch.nn.Linear(7, 2))
        self.expected = copy.deepcopy(self.network)
        train(self.expected, torch.optim.Adam(self.expected.parameters(), lr=0.01), range(15))
        self.stock_adam = torch.optim.Adam(self.network.parameters(), lr=0.01)

    def test_it_takes_the_same_steps(self):
        train(self.network, FlatAdam(self.stock_adam), range(15))
        torch.testing.assert_close(self.network.state_dict(), self.expected.state_dict())

    def test_each_resumes_from_the_state_of_the_other(self):
        train(self.network, self.stock_adam, range(5))
        train(self.network, FlatAdam(self.stock_adam), range(5, 10))
        resumed = torch.optim.Adam(self.network.parameters())
        resumed.load_state_dict(copy.deepcopy(self.stock_adam.state_dict()))
        train(self.network, resumed, range(10, 15))
        torch.testing.assert_close(self.network.state_dict(), self.expected.state_dict())
