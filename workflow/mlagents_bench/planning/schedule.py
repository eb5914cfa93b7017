"""What a study asks for besides training: an evaluation, and a requirement."""

from typing import Any

from mlagents_bench.contract import Play, behaviors
from mlagents_bench.errors import choose_from
from mlagents_bench.store import Configuration
from mlagents_bench.study import trainer_file
from mlagents_bench.study.model import Evaluation, Study
from mlagents_bench.study.yamlfile import Document


def evaluation(asked: Evaluation, trainer: dict[str, Any], time_scale: float) -> Play:
    """What the harness plays: in one area, and at the baseline's time scale, which may change how a game plays."""
    env = {key: trainer["env_settings"][key] for key in ("env_args", "timeout_wait")} | {"num_areas": 1}
    settings = {"env_settings": env, "engine_settings": trainer["engine_settings"] | {"time_scale": time_scale}}
    settings["environment_parameters"] = trainer.get("environment_parameters", {})
    return Play(episodes=asked.episodes, max_episode_steps=asked.max_episode_steps, settings=settings)


def requirement(study: Study, configurations: list[Configuration], document: Document) -> dict[str, Any] | None:
    if not (asked := study.require):
        return None
    names = [configuration.name for configuration in configurations]
    for name in set(asked.configurations or ()) - set(names):
        raise document.error(["require", "configurations"], f"unknown configuration {name!r}", choose_from(name, names))
    if asked.reward is None and not study.goal:
        raise document.error(["require", "reward"], "is missing, and the study has no goal", "add it.")
    reward = study.goal.reward if study.goal and asked.reward is None else asked.reward
    assert reward is not None
    if study.goal and reward > study.goal.reward:
        cause = f"a run stops at the goal of {study.goal.reward:g}, before it can reach {reward:g}"
        raise document.error(["require", "reward"], cause, "raise the goal, or remove it.")
    if any(trainer_file.curricula(c.trainer) for c in configurations) and not (
        study.goal and reward == study.goal.reward
    ):
        cause = "under a curriculum, an easy lesson would meet it"
        raise document.error(["require", "reward"], cause, "make it the study's goal, which counts in the last lesson.")
    period = min(settings["summary_freq"] for c in configurations for settings in behaviors(c.trainer))
    if asked.steps and asked.steps < period:
        cause = f"rewards are first checked at step {period:,} (summary_freq), so it could never be met"
        raise document.error(["require", "steps"], cause, "lower summary_freq, or raise this.")
    for unit in ("steps", "episodes", "seconds"):
        within, budget = getattr(asked, unit), getattr(study.budget, unit, None)
        if within and budget and budget < within:
            cause = f"the budget ends a run after {budget:,.10g} {unit}, before the {within:,.10g} that are allowed"
            raise document.error(["require", unit], cause, "raise the budget, or lower this.")
    return asked.model_dump(exclude_none=True) | {"reward": reward}
