"""Chooses each behavior's trainer: ours where it covers the settings, and otherwise ML-Agents' own."""

from typing import Any

from mlagents.plugins import all_trainer_types
from mlagents.trainers.poca.trainer import POCATrainer
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.trainer import TrainerFactory
from mlagents_envs.logging_util import get_logger

from mlagents_fast.ppo import FastPPO
from mlagents_fast.sac import FastSAC

logger = get_logger(__name__)
FASTER = {PPOTrainer: FastPPO, SACTrainer: FastSAC}
SIGNALS = {"gail": "GAIL", "rnd": "RND"}


def not_covered(settings: TrainerSettings) -> list[str]:
    """The parts of a behavior's settings that only the stock trainer has."""
    kind = all_trainer_types.get(settings.trainer_type)
    signals = [signal.value for signal in settings.reward_signals]
    parts = {
        "POCA" if kind is POCATrainer else f"the plugin {settings.trainer_type}": kind not in FASTER,
        "self-play": settings.self_play is not None,
        "memory": settings.network_settings.memory is not None,
        **{SIGNALS.get(signal, signal): signal != "extrinsic" for signal in signals},
        "no reward signal": not signals,
        "behavioral cloning": settings.behavioral_cloning is not None,
    }
    return [part for part, used in parts.items() if used]


class Factory(TrainerFactory):
    def say_what_falls_back(self, line: str) -> None:
        logger.info(line)

    def generate(self, behavior_name: str) -> Any:
        settings = self.trainer_config[behavior_name]
        if parts := not_covered(settings):
            self.say_what_falls_back(
                f"mlagents-fast: {behavior_name} learns through stock code, since it has {', '.join(parts)}"
            )
            return super().generate(behavior_name)
        stock = all_trainer_types[settings.trainer_type]
        all_trainer_types[settings.trainer_type] = FASTER[stock]
        try:
            return super().generate(behavior_name)
        finally:
            all_trainer_types[settings.trainer_type] = stock  # for the behaviors that fall back
