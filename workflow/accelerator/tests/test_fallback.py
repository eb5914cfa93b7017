"""Which settings make a behavior fall back to the stock trainer, and which networks run directly."""

import unittest

from helpers import CONTINUOUS, behavior_spec, trainer_settings
from mlagents.plugins import all_trainer_types
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SimpleActor
from mlagents_envs.base_env import DimensionProperty, ObservationType

from mlagents_fast.factory import FastTrainerFactory, unsupported_features
from mlagents_fast.learners.ppo import FastPPO
from mlagents_fast.learners.sac import FastSAC
from mlagents_fast.mlp import can_run_directly

DEMO = {"demo_path": "a.demo"}


class FallbackTest(unittest.TestCase):
    def test_each_unsupported_feature_is_named(self):
        for settings, features in (
            ({}, []),
            ({"trainer_type": "sac", "threaded": True}, []),
            ({"trainer_type": "poca", "self_play": {}}, ["POCA", "self-play"]),
            ({"network_settings": {"memory": {}}}, ["memory"]),
            ({"reward_signals": {"extrinsic": {}, "curiosity": {}, "rnd": {}}}, ["curiosity", "RND"]),
            ({"reward_signals": {"gail": DEMO}}, ["GAIL"]),
            ({"reward_signals": {}}, ["no reward signal"]),
            ({"behavioral_cloning": DEMO}, ["behavioral cloning"]),
        ):
            with self.subTest(settings):
                self.assertEqual(unsupported_features(trainer_settings(**settings)), features)

    def test_only_the_behavior_with_such_a_feature_falls_back(self):
        behaviors = {
            "ppo": trainer_settings(),
            "memory": trainer_settings(network_settings={"memory": {}}),
            "sac": trainer_settings(trainer_type="sac"),
        }
        factory = FastTrainerFactory(behaviors, "unused", True, False, 1, EnvironmentParameterManager({}))
        reports = []
        factory.report_fallback = reports.append
        self.assertEqual([type(factory.generate(name)) for name in behaviors], [FastPPO, PPOTrainer, FastSAC])
        self.assertEqual(len(reports), 1)
        self.assertIs(all_trainer_types["ppo"], PPOTrainer)

    def test_only_a_network_of_plain_vector_observations_runs_directly(self):
        vector, other = behavior_spec(CONTINUOUS).observation_specs
        camera = other._replace(shape=(3, 20, 20), dimension_property=(DimensionProperty.UNSPECIFIED,) * 3)
        goal = other._replace(observation_type=ObservationType.GOAL_SIGNAL)
        actors = [SimpleActor([vector, sensor], NetworkSettings(), CONTINUOUS) for sensor in (other, camera, goal)]
        self.assertEqual([can_run_directly(actor) for actor in actors], [True, False, False])
