"""Notes on how sharp a study's intervals are: what was paired or reused, what is open, and what would close it."""

import math
from collections.abc import Iterator

from mlagents_bench.analysis import stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import behaviors
from mlagents_bench.wording import count, listing, time_option

MOST_SEEDS, MOST_NAMED = 40, 3


def notes(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    compared = [name for name in summary.ranked if "same" in summary.rows[name]]
    if manifest.goal and (paired := [name for name in compared if summary.rows[name]["paired"]]):
        yield (
            f"{listing(paired)} learnt exactly as {manifest.baseline} did on each seed, "
            "so their times are compared seed by seed, to the last step that both took."
        )
    if unbounded := [name for name in compared if summary.speedup(name, manifest.baseline).is_open]:
        yield why_open(summary, unbounded)
    if cut := int(summary.counted["reused"].eq("curve").sum()):
        yield (
            f"{count(cut, 'run')} had been trained further, for another goal or budget, and gave only the curve: "
            "no model, evaluation or CPU time. --again trains afresh."
        )
    if manifest.max_seeds:
        undecided = [name for name in compared if not summary.is_decided(name)]
        spent = [name for name in undecided if len(summary.arms[name].runs) >= manifest.max_seeds]
        yield "Seeds are added until each comparison is decided, and the speed-ups' intervals allow for every look."
        yield from [f"{listing(spent)}: still undecided at max_seeds ({manifest.max_seeds})."] if spent else []


def why_open(summary: Summary, names: list[str]) -> str:
    """For configurations whose speed-up has an open interval."""
    missing = {name: arm for name in (summary.manifest.baseline, *names) if (arm := summary.arms[name]).misses}
    said = [f"{name} missed the goal in {arm.misses} of {count(len(arm.runs), 'run')}" for name, arm in missing.items()]
    why = f"The interval of {listing(names)} is open, because {listing(said, MOST_NAMED) or 'a time is 0'}."
    if summary.manifest.imported or not missing:
        return why
    return f"{why} To close it, {'; or '.join(_fixes(summary, missing))}."


def _fixes(summary: Summary, missing: dict[str, Arm]) -> Iterator[str]:
    manifest, budget = summary.manifest, _larger_budget(summary, missing)
    longer = manifest.tune and time_option(2 * manifest.tune.seconds)
    if not budget:
        trainer = next(c.trainer for c in manifest.configurations if c.name in missing)
        yield f"raise the trainer's max_steps above {max(own['max_steps'] for own in behaviors(trainer)):,}"
    elif not manifest.tune:
        yield f"try {budget}, for which only the misses train again"
    elif manifest.tune.shortened:
        yield f"try {longer}, which leaves room for {budget}"
        return
    else:
        yield f"try {budget}"
    if longer:
        yield f"try {longer}, for more seeds"
    elif seeds := _more_seeds(max(missing.values(), key=lambda arm: arm.misses)):
        yield seeds


def _larger_budget(summary: Summary, missing: dict[str, Arm]) -> str | None:
    """None if it was not the budget that ended them. A miss says only that more is needed, so twice is a first try."""
    missed = [run for arm in missing.values() for run in arm.runs if run["outcome"] != "reached"]
    limits = summary.manifest.budget
    spent = any(run[unit] >= limits[unit] for run in missed for unit in limits if run[unit])
    if not (spent or any(run["reused"] == "curve" for run in missed)):
        return None
    twice = {unit: max(limit, 2 * max(run[unit] or 0 for run in missed)) for unit, limit in limits.items()}
    budget = ", ".join(f"{unit}: {float(f'{amount:.2g}'):.10g}" for unit, amount in twice.items())
    return f"budget: {{{budget}}}"


def _more_seeds(arm: Arm) -> str | None:
    """An end is finite once fewer pairs of runs hold a miss than the interval leaves out."""
    share = arm.misses / len(arm.runs)
    for seeds in range(len(arm.runs) + 1, MOST_SEEDS + 1):
        tail = stats.tail_at_look(seeds) if arm.sequential else stats.TAIL
        if math.ceil(share * seeds - 1e-9) * seeds < stats.ratio_rank(seeds, seeds, tail):
            return f"use about {seeds} seeds"
    return None
