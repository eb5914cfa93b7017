"""The wire format, against ML-Agents' own decoder and message classes."""

import math
import random
import unittest
from collections import Counter

import numpy as np
from helpers import CONTINUOUS, behavior_spec
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.exception import UnityObservationException
from mlagents_envs.rpc_utils import steps_from_proto

from mlagents_fast.layout import RowLayout
from mlagents_fast.transport import wire

SHAPES = [(0,), (3,), (8,), (12,), (3, 4), (4, 3), (1, 3, 4), (1, 4, 3), (3, 2, 2)]


def agent_infos(message):
    return message.unity_output.rl_output.agentInfos["A"].value


def retyped_infos(message):
    """Returns a stock message's agents as mlagents-fast parses them."""
    return agent_infos(wire.Message.FromString(message.SerializeToString()))


def sensors_of_another_prefab(shapes):
    changed = list(shapes)
    how = random.choice(["reorder", "replace", "drop"])
    if how == "reorder":
        random.shuffle(changed)
    elif how == "replace":
        changed[random.randrange(len(changed))] = random.choice(SHAPES)
    else:
        changed.pop(random.randrange(len(changed)))
    return changed


def random_message(shapes):
    """Returns a message of one to four agents, some of which have the wrong sensors."""
    message = UnityMessageProto()
    for agent in range(random.randint(1, 4)):
        info = agent_infos(message).add(id=agent, done=random.random() < 0.3)
        for shape in sensors_of_another_prefab(shapes) if random.random() < 0.3 else shapes:
            info.observations.add(shape=shape).float_data.data.extend(random.random() for _ in range(math.prod(shape)))
    return message


class DecodingTest(unittest.TestCase):
    def test_it_refuses_what_the_stock_decoder_refuses_and_reads_the_rest_alike(self):
        random.seed(1)
        counts = Counter()
        for _ in range(2000):
            shapes = random.sample(SHAPES[1:], 1) + random.choices(SHAPES, k=random.randrange(3))
            spec, message = behavior_spec(CONTINUOUS, shapes), random_message(shapes)
            layout = RowLayout(spec)
            try:
                expected = steps_from_proto(agent_infos(message), spec)
            except (UnityObservationException, IndexError):
                counts["refused"] += 1
                self.assertRaises(wire.InvalidObservation, wire.decode, retyped_infos(message), layout)
                continue
            counts["read"] += 1
            for stock, fast in zip(expected, wire.decode(retyped_infos(message), layout), strict=True):
                self.assertEqual(fast.agent_id, stock.agent_id.tolist())
                if len(stock):
                    self.assertTrue(all(map(np.array_equal, stock.obs, layout.split_observations(fast.observations))))
        self.assertGreater(min(counts["read"], counts["refused"]), 500)

    def test_it_refuses_observations_and_rewards_that_are_not_finite(self):
        layout = RowLayout(behavior_spec(CONTINUOUS, [(1,)]))
        for observation, reward in ((math.nan, 0), (math.inf, 0), (0, math.nan)):
            message = UnityMessageProto()
            agent_infos(message).add(reward=reward).observations.add(shape=[1]).float_data.data.append(observation)
            self.assertRaises(wire.InvalidObservation, wire.decode, retyped_infos(message), layout)

    def test_a_mask_is_inverted_and_one_of_another_size_allows_everything(self):
        message = UnityMessageProto()
        for forbidden in ([True, False, True], [], [True]):
            agent_infos(message).add(action_mask=forbidden)
        self.assertEqual(wire.action_masks(retyped_infos(message), 3).tolist(), [[0, 1, 0], [1, 1, 1], [1, 1, 1]])


class EncodingTest(unittest.TestCase):
    def test_the_stock_message_class_reads_the_actions_back(self):
        continuous = np.array([[0.5, -1], [0.25, 1]], np.float32)
        for discrete in (np.empty((2, 0), np.float32), np.array([[2], [0]], np.float32)):
            sent = UnityMessageProto.FromString(wire.encode({"A": (continuous, discrete)}, b"side")).unity_input
            agents = sent.rl_input.agent_actions["A"].value
            self.assertEqual(sent.rl_input.side_channel, b"side")
            self.assertEqual([list(agent.continuous_actions) for agent in agents], continuous.tolist())
            self.assertEqual([list(agent.discrete_actions) for agent in agents], discrete.tolist())
            both_kinds = np.hstack([continuous, discrete]).tolist()
            self.assertEqual([list(agent.vector_actions_deprecated) for agent in agents], both_kinds)
