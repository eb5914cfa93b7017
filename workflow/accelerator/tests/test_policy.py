"""The NumPy distributions and the direct MLP, against ML-Agents' own PyTorch modules."""

import itertools
import unittest

import numpy as np
from helpers import CONTINUOUS, DISCRETE, HYBRID, behavior_spec, random_rows
from mlagents.torch_utils import torch
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SimpleActor

from mlagents_fast.distributions import masked_softmax
from mlagents_fast.layout import RowLayout
from mlagents_fast.rollout.policy import BatchedPolicy, DirectPolicy


def sample(policy_class, actor, layout, rows):
    """Returns a copy of the rows with seeded actions in them, and the entropies."""
    torch.manual_seed(3)
    rows = rows.copy()
    return rows, policy_class(actor, layout).sample_actions(rows)


class PolicyTest(unittest.TestCase):
    def test_the_same_seed_gives_the_same_actions_log_probs_and_entropies(self):
        np.random.seed(2)
        torch.manual_seed(2)
        for action_spec, is_sac in itertools.product((CONTINUOUS, DISCRETE, HYBRID), (False, True)):
            with self.subTest(actions=action_spec, sac=is_sac):
                spec = behavior_spec(action_spec)
                layout = RowLayout(spec)
                settings = NetworkSettings(hidden_units=16, normalize=True)
                actor = SimpleActor(spec.observation_specs, settings, action_spec, is_sac, is_sac)
                rows = random_rows(layout, 50)
                for encoder, sensor in zip(actor.network_body.processors, layout.split_observations(rows), strict=True):
                    encoder.update_normalization(torch.as_tensor(sensor / 4 + 0.3))  # so that some are clipped

                direct, direct_entropies = sample(DirectPolicy, actor, layout, rows)
                stock, stock_entropies = sample(BatchedPolicy, actor, layout, rows)
                if is_sac:  # SAC never reads these, so the direct policy leaves them out
                    stock[:, layout.continuous_log_probs] = 0
                np.testing.assert_allclose(direct, stock, atol=1e-4)
                np.testing.assert_allclose(direct_entropies, stock_entropies, atol=1e-4)

    def test_a_masked_action_has_no_probability_however_large_its_logit(self):
        logits = np.array([[1000, 0, np.log(3)]], np.float32)
        np.testing.assert_allclose(masked_softmax(logits, np.array([[0, 1, 1]])), [[0, 0.25, 0.75]], rtol=1e-6)
