"""An imported run's rows. What its files do not hold stays empty."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_bench.collect import lessons, timers
from mlagents_bench.collect.attempt import rewards
from mlagents_bench.collect.crossing import crossing
from mlagents_bench.collect.runs import factor_columns
from mlagents_bench.collect.schema import ENTROPY_TAG, LEFT_BEHIND, RecordFlag
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, LESSON_TAG, REWARD_TAG
from mlagents_bench.files import legible, way
from mlagents_bench.importing import history, standstills
from mlagents_bench.importing.history import History
from mlagents_bench.importing.layouts import Run
from mlagents_bench.importing.records import Record
from mlagents_bench.importing.settings import Settings
from mlagents_bench.store.series import Series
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
BETTER_TAGS = {
    ELO_TAG: "under self-play the opponent improves too, so mean reward says little about skill",
    GROUP_TAG: "mean reward leaves out its group rewards",
}
WHY_NOT = {
    RecordFlag.WARM_START: "the time that this model took is not in its record",
    RecordFlag.INFERENCE: "inference learns nothing, and is faster",
    RecordFlag.BROKEN_CLOCK: "its seconds are not the time that it took",
    RecordFlag.INCOMPLETE: "the time of the missing steps is unknown",
}
EARLY_LESSON = "it met the goal only before its last lesson"
MODELS = (".onnx", ".nn")
Row = dict[str, Any]


@dataclass(frozen=True)
class Question:
    goal: float | None
    tag: str | None
    lessons_seen: dict[str, float]  # the highest of any run, for those whose settings are unknown


def lessons_seen(runs: list[Run]) -> dict[str, float]:
    seen: dict[str, float] = {}
    for record in (record for run in runs for record in run.records.values()):
        for tag in (tag for tag in record.tags if tag.startswith(LESSON_TAG)):
            seen[tag] = max(seen.get(tag, 0), float(np.ceil(np.nanmax(record.scalars.of(tag).value, initial=0))))
    return seen


def of(run: Run, settings: Settings, question: Question, results: Path) -> Iterator[tuple[Row, Series]]:
    shared: Row = {"run": run.name, "seed": settings.seed, "path": legible(way(run.folder, results.resolve()))}
    shared |= factor_columns(settings.factors)
    records = standstills.without_pauses(run.records) if run.names_its_game else run.records
    pasts = {name: history.of(record, settings, name, run.names_its_game) for name, record in records.items()}
    if run.timers_file and (timed := timers.read(run.timers_file, settings.factors.get("envs"))):
        shared |= standstills.timer_columns(timed, records, pasts, settings)
    newest = max(past.began for past in pasts.values())
    for behavior, record in records.items():
        row, warnings = _judged(record, pasts[behavior], settings, question, behavior)
        row |= standstills.pause_columns(pasts[behavior])
        if run.names_its_game and record.tags and record.source != "table" and _ended(record) < newest:
            row["not_ranked"] = LEFT_BEHIND
            warnings = [
                f"{behavior} ended before the other behaviors began; likely --force left it behind; it is not counted"
            ]
        warnings += filter(None, [settings.problem])
        row |= {"behavior": legible(behavior) or None, "warnings": legible("\n".join(warnings)) or None}
        models = (f"{behavior}{suffix}" for suffix in MODELS if behavior and run.configuration_file)
        if model := next((name for name in models if os.path.isfile(run.folder / name)), None):  # noqa: PTH113 (never raises)
            row["model"] = f"{shared['path']}/{legible(model)}"
        yield shared | row, pasts[behavior].all_scalars


def _ended(record: Record) -> float:
    return max(part.ended for part in record.parts)


def _judged(
    record: Record, past: History, settings: Settings, question: Question, behavior: str
) -> tuple[Row, list[str]]:
    tag, scalars = question.tag, past.scalars
    reward = next((name for name in (*REWARD_TAGS, tag) if name in record.tags), None)
    # A goal is a mean reward unless --tag says otherwise. Many games that train with POCA give no group reward.
    better = next((name for name in BETTER_TAGS if name in record.tags and scalars.of(name).value.any()), None)
    followed = (tag if tag in record.tags else None) if tag else (question.goal is None and better) or reward
    counts_from = lessons.counts_from(scalars, question.lessons_seen | lessons.last(settings.trainer))
    counts_from = max([counts_from, *(part.lessons_end + 1 for part in past.parts if part.lessons_end)])
    row: Row = {"tag": followed, "counts_from_step": counts_from or None}
    row |= _outcome(record, scalars, followed, question, counts_from)
    row |= rewards(scalars, reward) if reward else {}
    row |= _extent(past, reward) if scalars.tag and behavior != "eval" else {}  # evaluation repeats training's steps

    reasons = {reason: WHY_NOT[flag] for flag, reason in past.flags.items()}
    if any(np.isinf(scalars.of(name).value).any() for name in {reward, followed} if name):
        reasons["it has an infinite reward"] = "a fault in the game would meet any goal"
    row |= {"not_ranked": " and ".join(reasons) or None, "record_flags": " ".join(past.flags) or None}
    if past.untimed:
        row["seconds_to_goal"] = None
        row |= {"steps_to_goal": None} if RecordFlag.INCOMPLETE in past.flags else {}
    if record.clock_went_back:
        row |= {"seconds": None, "steps_per_second": None}

    warnings = [*record.warnings, *filter(None, [record.absence]), *past.warnings]
    warnings += history.earlier_attempts(past, followed)
    warnings += [f"{reason}; {why}, so it is not ranked" for reason, why in reasons.items()]
    if row.get("reason") == EARLY_LESSON:
        warnings.append(f"{EARLY_LESSON}; only the last lesson counts, so that is a miss")
    if followed in IN_TRAIN_STEPS:
        warnings.append(f"{followed} is logged against train steps, which are not environment steps")
    if better and not tag and better != followed:
        warnings.append(f"{BETTER_TAGS[better]}; try --tag '{better}'")
    return row, warnings


def _outcome(record: Record, scalars: Series, followed: str | None, question: Question, counts_from: int) -> Row:
    goal, tag = question.goal, question.tag
    if record.damage:
        return {"outcome": "failed", "reason": legible(record.damage)}
    if not record.tags:
        return {"reason": legible(record.absence or "its files hold no scalars")}
    if not followed and not tag and ENTROPY_TAG in record.tags:  # ML-Agents reports a reward when an episode ends
        return {"outcome": "budget", "reason": "no episode ended, so it has no reward"}
    if not followed:
        tags = listing(sorted(record.tags), 40)
        reason = f"it has no {f'tag {tag}' if tag else 'reward tag'}; choose with --tag from {tags}"
        return {"outcome": "budget" if goal is None else None, "reason": reason}
    series = scalars.of(followed)
    if goal is not None and (met := crossing(series.where(series.step >= counts_from), goal)):
        return {"outcome": "reached", "steps_to_goal": met[0], "seconds_to_goal": met[1]}
    return {
        "outcome": "budget",
        "reason": EARLY_LESSON if goal is not None and crossing(series, goal) else "its record ends",
    }


def _extent(past: History, reward: str | None) -> Row:
    """The rate is taken within each part, so neither a start nor steps that were done twice distort it."""
    parts = [part.scalars for part in past.parts if part.scalars.tag]
    if reward and reward not in (REWARD_TAG, "rollout/ep_rew_mean"):  # other tags may count in other steps
        parts = [chosen for part in parts if (chosen := part.of(reward)).tag] or parts
    timed = [kept for part in parts if (kept := part.where(np.isfinite(part.seconds))).tag]
    spans = [(int(np.ptp(part.step)), float(np.ptp(part.seconds))) for part in timed]
    steps, seconds = np.sum([span for span in spans if span[0]] or [(0, 0)], axis=0)
    extent = {"steps": parts[-1].step.max(), "seconds": np.nanmax(past.scalars.seconds) if timed else None}
    return extent | ({"steps_per_second": steps / seconds} if seconds > 0 else {})
