"""Under a curriculum, only summaries that lie wholly in the last lesson count, as in the harness."""

from typing import Any

from mlagents_bench.contract import LESSON_TAG
from mlagents_bench.store.series import Series


def last(trainer: dict[str, Any]) -> dict[str, float]:
    """The number of each parameter's last lesson, under the tag that reports it."""
    parameters = trainer.get("environment_parameters")
    return {
        f"{LESSON_TAG} Number/{name}": len(value["curriculum"]) - 1
        for name, value in (parameters.items() if isinstance(parameters, dict) else ())
        if isinstance(value, dict) and isinstance(value.get("curriculum"), list)
    }


def counts_from(scalars: Series, lessons: dict[str, float]) -> int:
    """The least step that counts: the first after the summary that found every parameter in its last lesson."""
    first = 0
    for tag, number in lessons.items():
        reported = scalars.of(tag) if number > 0 else None
        if reported and reported.tag:
            first = max(first, int(reported.step[reported.value >= number].min(initial=scalars.step.max())) + 1)
    return first
