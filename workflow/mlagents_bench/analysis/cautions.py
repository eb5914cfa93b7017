"""The warnings about a study's runs. Runs with the same trouble share one line."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import behaviors
from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.wording import count, listing

MOST_LINES = 20


def of_losses(losses: list[str]) -> Iterator[str]:
    alike = defaultdict(list)
    for line in losses:
        alike[re.sub(r"^.*?/runs/[^/]+/[^/ ]+", "", line)].append(line)
    for first, *others in alike.values():
        yield f"{first}." + f" Likewise {count(len(others), 'more run')}." * bool(others)


def _warm_starts(summary: Summary) -> Iterator[str]:
    """In a study file it is a factor like any other, so it is ranked."""
    warm = [
        configuration.name
        for configuration in summary.manifest.configurations
        if any(settings.get("init_path") for settings in behaviors(configuration.trainer))
        and configuration.name in summary.ranked
    ]
    if 0 < len(warm) < len(summary.ranked):
        yield f"{listing(warm)} started from a trained model (init_path), and the time that this took is not counted."


def _at_most(lines: list[str]) -> list[str]:
    return [
        *lines[:MOST_LINES],
        *[f"runs.csv has {len(lines) - MOST_LINES:,} more of these."] * (len(lines) > MOST_LINES),
    ]


def warnings(summary: Summary) -> Iterator[str]:
    yield from _warm_starts(summary)
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for run in summary.runs[summary.runs["warnings"].notna()].to_dict("records"):
        for warning in dict.fromkeys(run["warnings"].splitlines()):
            symptom, _, advice = warning.partition("; ")
            alike[advice or symptom].setdefault(run["run"], f"{run['run']}: {warning}")
    # A run with nothing to rank is explained in the ranking, unless it is one of several repeats.
    silent = summary.runs["outcome"].isna() & summary.runs["configuration"].isin(summary.counted["configuration"])
    unranked = [summary.failed] * summary.manifest.imported
    unranked += [summary.runs[silent], summary.counted[summary.counted["tag"].isna()]]
    for runs in unranked:
        yield from _at_most([f"{run['run']}: {run['reason']}." for run in runs.to_dict("records")])
    yield from _at_most(
        [
            f"{first}." + f" Likewise {count(len(others), 'more run')}: see runs.csv." * bool(others)
            for first, *others in (by_run.values() for by_run in alike.values())
        ]
    )
    if cut := int(summary.counted["eval_cut_episodes"].sum()):
        yield (
            f"{count(cut, 'evaluation episode')} had not ended after "
            f"{(summary.manifest.evaluation or {})['max_episode_steps']:,} steps, and counted with the return so far. "
            "A model may be stuck; if episodes are that long, raise evaluation.max_episode_steps."
        )
    short = summary.counted[summary.counted["cycles"].lt(LEAST_CYCLES).fillna(False)]
    if len(short) and not summary.manifest.goal:
        yield (
            f"{count(len(short), 'run')} of {listing(list(short['configuration'].unique()))} held fewer than "
            f"{LEAST_CYCLES} collect-and-update cycles after warm-up, so the rate may misjudge what updates cost. "
            f"Raise the budget to at least {LEAST_CYCLES + 2} times buffer_size in steps."
        )
