"""The rollout buffer and the replay buffer."""

import io
import unittest

import numpy as np
from helpers import HYBRID, behavior_spec, random_rows

from mlagents_fast.layout import RowLayout
from mlagents_fast.rollout.buffers import ReplayBuffer, RolloutBuffer

LAYOUT = RowLayout(behavior_spec(HYBRID))


class RolloutBufferTest(unittest.TestCase):
    def setUp(self):
        np.random.seed(4)
        rows = random_rows(LAYOUT, 10)
        self.buffer = RolloutBuffer()
        self.buffer.add(rows[:3])
        self.buffer.add(rows[3:])
        rows[:, LAYOUT.advantage] = np.arange(10)  # PPO, too, writes them after it has added the rows

    def test_advantages_are_normalized_over_all_trajectories(self):
        self.buffer.normalize_advantages(LAYOUT)
        expected = (np.arange(10) - 4.5) / np.arange(10).std()
        np.testing.assert_allclose(np.array(self.buffer)[:, LAYOUT.advantage], expected, rtol=1e-6)

    def test_each_epoch_has_whole_minibatches_of_distinct_steps_in_a_new_order(self):
        minibatches = [rows[:, LAYOUT.advantage].tolist() for rows in self.buffer.minibatches(4, num_epochs=2)]
        self.assertEqual([len(steps) for steps in minibatches], [4, 4, 4, 4])
        first, second = minibatches[0] + minibatches[1], minibatches[2] + minibatches[3]
        self.assertEqual((len(set(first)), len(set(second))), (8, 8))
        self.assertNotEqual(first, second)


class ReplayBufferTest(unittest.TestCase):
    def test_the_newest_transitions_survive_truncating_saving_and_loading(self):
        rows = random_rows(LAYOUT, 9)
        rows[:, LAYOUT.reward] = np.arange(9)
        saved, loaded, file = ReplayBuffer(LAYOUT), ReplayBuffer(LAYOUT), io.BytesIO()
        saved.add(rows)
        saved.truncate(5)
        saved.save_to_file(file)
        loaded.load_from_file(file)
        transitions = np.array(loaded)
        np.testing.assert_array_equal(transitions[:, 0], rows[3:8])
        np.testing.assert_array_equal(transitions[:, 1, LAYOUT.observation], rows[4:9, LAYOUT.observation])
