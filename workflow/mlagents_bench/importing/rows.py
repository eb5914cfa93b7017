"""An imported run's rows. What its files do not hold stays empty."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_bench.collect import timers
from mlagents_bench.collect.crossing import crossing
from mlagents_bench.collect.runs import factor_columns, rewards
from mlagents_bench.collect.schema import Series
from mlagents_bench.files import legible
from mlagents_bench.importing.discover import Run
from mlagents_bench.importing.readers import Record
from mlagents_bench.importing.settings import Settings
from mlagents_bench.store import REWARD_TAG
from mlagents_bench.wording import listing

IN_TRAIN_STEPS = ("Metrics/AverageReturn", "AverageReturn")  # TF-Agents counts these in updates
REWARD_TAGS = (
    REWARD_TAG,
    "Info/cumulative_reward",  # ML-Agents before 0.6
    "Metrics_vs_EnvironmentSteps/AverageReturn",
    *IN_TRAIN_STEPS,
    *("rollout/ep_rew_mean", "eval/mean_reward"),  # Stable-Baselines3
    *("Training Reward", "Evaluation Reward"),  # Coach
)


def of(
    run: Run, settings: Settings, goal: float | None, tag: str | None, results: Path
) -> Iterator[tuple[dict[str, Any], Series]]:
    path = str(run.folder)
    with suppress(ValueError):  # Windows has no relative path to another drive
        path = os.path.relpath(path, results.resolve())
    shared: dict[str, Any] = {
        "run": run.name,
        "seed": settings.seed,
        "path": legible(Path(path).as_posix()),
    }
    shared |= factor_columns(settings.factors) | (timers.split(run.timers_file) if run.timers_file else {})
    newest = max((record.began or 0 for record in run.records.values()), default=0)
    for behavior, record in run.records.items():
        tags = dict.fromkeys(record.scalars.tag)
        reward = next((name for name in (*REWARD_TAGS, tag) if name in tags), None)
        followed = (tag if tag in tags else None) if tag else reward
        row: dict[str, Any] = (
            shared | {"behavior": legible(behavior) or None, "tag": followed} | _outcome(record, followed, goal, tag)
        )
        row.update(rewards(record.scalars, reward) if reward else {})
        row |= _extent(record, reward) if tags and behavior != "eval" else {}  # evaluation repeats training's steps
        warnings = [*record.warnings, *_breaks(record), *filter(None, [settings.problem])]
        if followed in IN_TRAIN_STEPS:
            warnings.append(f"{followed} is logged against train steps, which are not environment steps")
        if tags and record.ended and record.ended < newest and run.configuration_file:
            warnings.append(f"{behavior} ended before the other behaviors began; likely --force left it behind")
        yield row | {"warnings": legible("\n".join(warnings)) or None}, record.scalars


def _outcome(record: Record, followed: str | None, goal: float | None, tag: str | None) -> dict[str, Any]:
    if record.damage:
        return {"outcome": "failed", "reason": legible(record.damage)}
    if not record.scalars.tag:
        return {"reason": "its files hold no scalars"}
    if not followed:
        tags = listing(sorted(set(record.scalars.tag)), 40)
        reason = f"it has no {f'tag {tag}' if tag else 'reward tag'}; choose with --tag from {tags}"
        return {"outcome": "budget" if goal is None else None, "reason": reason}
    series = record.scalars.of(followed)
    if goal is None or (index := crossing(series, goal)) is None:
        return {"outcome": "budget", "reason": "its record ends"}
    return {"outcome": "reached", "steps_to_goal": series.step[index], "seconds_to_goal": series.seconds[index]}


def _extent(record: Record, reward: str | None) -> dict[str, Any]:
    """The rate is taken within each part, so neither a start nor steps that were done twice distort it."""
    parts = [part for part in record.parts if part.tag]
    if reward and reward not in (REWARD_TAG, "rollout/ep_rew_mean"):  # other tags may count in other steps
        parts = [chosen for part in parts if (chosen := part.of(reward)).tag]
    spans = [(int(np.ptp(part.step)), float(np.ptp(part.seconds))) for part in parts]
    steps, seconds = np.sum([span for span in spans if span[0]] or [(0, 0)], axis=0)
    extent = {"steps": parts[-1].step.max(), "seconds": record.scalars.seconds.max()}
    return extent | ({"steps_per_second": steps / seconds} if seconds > 0 else {})


def _breaks(record: Record) -> Iterator[str]:
    parts = [part for part in record.parts if part.tag]
    back = [
        (old.step.max(), new.step.min())
        for old, new in itertools.pairwise(parts)
        if new.step.min() < old.step.max() and new.seconds.min() >= old.seconds.max()
    ]
    if back:
        yield (
            f"its steps go back from {back[0][0]:,} to {back[0][1]:,}; likely a restart, or a resume from an older "
            "checkpoint; its seconds include the earlier parts"
        )
