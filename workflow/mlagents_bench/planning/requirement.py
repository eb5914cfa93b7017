"""Validates a study's `require` section against its goal, its budget and its trainer settings."""

from typing import Any

from mlagents_bench.contract import behaviors
from mlagents_bench.store import Configuration
from mlagents_bench.study import trainer_file
from mlagents_bench.study.model import Study
from mlagents_bench.study.yamlfile import Document


def resolve(
    study: Study, configurations: list[Configuration], document: Document, has_opponent: bool
) -> dict[str, Any] | None:
    """Returns the requirement with its reward filled in. Refuses one that no run could meet, or that any run would."""
    require = study.require
    if not require:
        return None
    if require.win_rate is not None and not has_opponent:
        cause = "a win rate is measured in evaluation, against an opponent"
        raise document.error(["require", "win_rate"], cause, "add evaluation: {opponent: random} to the study.")
    if not require.has_limit:  # it asks for a win rate alone
        return require.model_dump(exclude_none=True)
    goal = study.goal.reward if study.goal else None
    reward = goal if require.reward is None else require.reward
    if reward is None:
        raise document.error(["require", "reward"], "this key is required when the study has no goal", "add it.")
    if goal is not None and reward > goal:
        cause = f"a run stops at the goal of {goal:g}, before it can reach {reward:g}"
        raise document.error(["require", "reward"], cause, "raise the goal, or remove it.")
    if reward != goal and any(trainer_file.curricula(configuration.trainer) for configuration in configurations):
        cause = "under a curriculum, a run could reach this reward in an easy lesson"
        raise document.error(["require", "reward"], cause, "make it the study's goal, which counts in the last lesson.")
    period = min(settings["summary_freq"] for c in configurations for settings in behaviors(c.trainer))
    if require.steps and require.steps < period:
        cause = f"the reward is first checked at step {period:,} (summary_freq), which is after this limit"
        raise document.error(["require", "steps"], cause, "lower summary_freq, or raise this limit.")
    for unit in ("steps", "episodes", "seconds"):
        limit = getattr(require, unit)
        budget = getattr(study.budget, unit, None)
        if limit and budget and budget < limit:
            cause = f"the budget ends a run after {budget:,.10g} {unit}, before this limit of {limit:,.10g}"
            raise document.error(["require", unit], cause, "raise the budget, or lower this limit.")
    return require.model_dump(exclude_none=True) | {"reward": reward}
