"""Chooses each behavior's trainer: a fast one if it supports the behavior's settings, and otherwise the stock one."""

from typing import Any

from mlagents.plugins import all_trainer_types
from mlagents.trainers.poca.trainer import POCATrainer
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.trainer import TrainerFactory
from mlagents_envs.logging_util import get_logger

from mlagents_fast.learners.ppo import FastPPO
from mlagents_fast.learners.sac import FastSAC

logger = get_logger(__name__)
FAST_TRAINERS = {PPOTrainer: FastPPO, SACTrainer: FastSAC}
SIGNAL_TITLES = {"gail": "GAIL", "rnd": "RND"}


def unsupported_features(settings: TrainerSettings) -> list[str]:
    """Names the features in a behavior's settings that only the stock trainer has. Any one makes it fall back."""
    features = []
    stock_class = all_trainer_types.get(settings.trainer_type)
    if stock_class is POCATrainer:
        features.append("POCA")
    elif stock_class not in FAST_TRAINERS:
        features.append(f"the plugin {settings.trainer_type}")
    if settings.self_play is not None:
        features.append("self-play")
    if settings.network_settings.memory is not None:
        features.append("memory")
    signals = [signal.value for signal in settings.reward_signals]
    features += [SIGNAL_TITLES.get(signal, signal) for signal in signals if signal != "extrinsic"]
    if not signals:
        features.append("no reward signal")
    if settings.behavioral_cloning is not None:
        features.append("behavioral cloning")
    return features


class FastTrainerFactory(TrainerFactory):
    """Makes trainers as ML-Agents' factory does, with the fast class in place of the stock one where it can."""

    def report_fallback(self, message: str) -> None:
        """Logs that a behavior falls back. A program that embeds mlagents-fast may replace this method."""
        logger.info(message)

    def generate(self, behavior_name: str) -> Any:
        """Returns a new trainer for the behavior."""
        settings = self.trainer_config[behavior_name]
        if features := unsupported_features(settings):
            self.report_fallback(
                f"mlagents-fast: {behavior_name} learns through stock code, since it has {', '.join(features)}"
            )
            return super().generate(behavior_name)
        stock_class = all_trainer_types[settings.trainer_type]
        all_trainer_types[settings.trainer_type] = FAST_TRAINERS[stock_class]
        try:
            return super().generate(behavior_name)
        finally:
            all_trainer_types[settings.trainer_type] = stock_class  # a later behavior may fall back
