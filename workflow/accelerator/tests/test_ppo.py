"""PPO's advantages against worked examples, and its hand-written gradients against autograd."""

import unittest
from unittest import mock

import numpy as np
from helpers import CONTINUOUS, DISCRETE, HYBRID, ppo_trainer, random_rows
from mlagents.torch_utils import torch

from mlagents_fast.learners.ppo import clipped_surrogate
from mlagents_fast.rollout.trajectories import Trajectory


class GradientTest(unittest.TestCase):
    def check_against_autograd(self, action_spec):
        trainer = ppo_trainer(action_spec, beta=0.05, epsilon=0.2)
        layout, adam = trainer.layout, trainer.optimizer.optimizer
        params = [param for param in adam.param_groups[0]["params"] if param.grad is not None]
        for param in params:  # at first log_std is 0 and the heads are near 0, which would hide mistakes
            param.data += 0.2 * torch.randn_like(param)
        rows = random_rows(layout, 64)
        trainer.policy.batched_policy.sample_actions(rows)
        # With this noise, some ratios lie above the clip range, some below it, and some inside it.
        rows[:, layout.log_probs] += np.random.normal(0, 0.3, rows[:, layout.log_probs].shape)
        rows[:, layout.advantage] = np.random.normal(size=len(rows))
        rows[:, layout.returns] = np.random.normal(size=len(rows))

        with mock.patch.object(adam, "step"):  # so that both see the same weights
            stats = trainer.train_on_minibatch(rows)
            by_hand = [param.grad.numpy().copy() for param in params]
            stock_stats = trainer.optimizer.update(trainer.stock_batch(rows), len(rows))

        self.assertGreaterEqual(len(params), 13)
        for gradient, param in zip(by_hand, params, strict=True):
            self.assertTrue(gradient.any())
            np.testing.assert_allclose(gradient, param.grad.numpy(), rtol=1e-3, atol=1e-6)
        self.assertEqual(stats.keys(), stock_stats.keys())
        for name, value in stock_stats.items():
            self.assertAlmostEqual(stats[name], value, places=5, msg=name)

    def test_continuous_actions(self):
        self.check_against_autograd(CONTINUOUS)

    def test_masked_discrete_branches(self):
        self.check_against_autograd(DISCRETE)

    def test_both_kinds_of_action(self):
        self.check_against_autograd(HYBRID)

    def test_clipping_stops_only_the_ratios_that_have_moved_far_in_the_advantages_direction(self):
        ratios = np.array([1.5, 0.5, 1.5, 0.5, 1.0])
        advantages = np.array([1.0, 1.0, -1.0, -1.0, 2.0])
        loss, grad_log_prob = clipped_surrogate(np.log(ratios), np.zeros(5), advantages, clip_range=0.2)
        self.assertAlmostEqual(loss, -(1.2 + 0.5 - 1.5 - 0.8 + 2))
        np.testing.assert_allclose(grad_log_prob, [0, -0.5, 1.5, 0, -2])


class AdvantageTest(unittest.TestCase):
    def test_gae_bootstraps_unless_the_episode_ended_by_itself(self):
        trainer = ppo_trainer(CONTINUOUS, lambd=0.5)
        trainer.optimizer.reward_signals["extrinsic"]._gamma = 0.9
        rewards, values = np.array([1.0, 2.0]), np.array([3.0, 4.0, 10.0])
        first_delta = 1 + 0.9 * 4 - 3
        for done, interrupted, last_delta in ((False, False, 7), (True, True, 7), (True, False, -2)):
            with self.subTest(done=done, interrupted=interrupted):
                trajectory = Trajectory(random_rows(trainer.layout, 3), done, interrupted, (0, 0), "A?team=0")
                trainer._store_advantages(trajectory, rewards, values)
                expected = np.array([first_delta + 0.9 * 0.5 * last_delta, last_delta])
                np.testing.assert_allclose(trajectory.steps[:, trainer.layout.advantage], expected, rtol=1e-6)
                np.testing.assert_allclose(trajectory.steps[:, trainer.layout.returns], expected + values[:2], 1e-6)

    def test_each_pending_trajectory_has_its_own_values_before_an_update(self):
        trainer = ppo_trainer(CONTINUOUS, batch_size=4, buffer_size=8)
        layout = trainer.layout
        for length in (3, 7):
            self.assertFalse(trainer._is_ready_update())
            trainer._process_trajectory(Trajectory(random_rows(layout, length + 1), False, False, (0, 0), "A?team=0"))
        self.assertTrue(trainer._is_ready_update())
        rows = np.array(trainer.update_buffer)
        values = rows[:, layout.returns] - rows[:, layout.advantage]
        np.testing.assert_allclose(values, trainer.predict_values(rows), atol=1e-6)
