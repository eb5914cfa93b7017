"""Finds where a curriculum's last lesson begins. As in the harness, only summaries wholly inside it count."""

from typing import Any

from mlagents_bench.contract import LESSON_TAG
from mlagents_bench.store.series import Series
from mlagents_bench.study.trainer_file import curricula


def last_lessons(trainer: dict[str, Any]) -> dict[str, float]:
    """Returns the number of each parameter's last lesson in a trainer file, under the tag that reports the lesson."""
    return {f"{LESSON_TAG} Number/{name}": len(lessons) - 1 for name, lessons in curricula(trainer).items()}


def counts_from(scalars: Series, lessons: dict[str, float]) -> int:
    """Returns the first step that counts, which is just after the summary that found all `lessons` reached.

    It is 0 without a curriculum, and lies after the run's end if a lesson was never reached.
    """
    first = 0
    for tag, number in lessons.items():
        if number > 0 and tag in scalars.tag:
            reported = scalars.of(tag)
            reached_at = reported.step[reported.value >= number].min(initial=scalars.step.max())
            first = max(first, int(reached_at) + 1)
    return first
