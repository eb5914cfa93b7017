"""Finds what a reader must know to trust a study's ranking. report/caveats.py has the sentence for each code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from mlagents_bench.analysis import acceleration
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import ELO_TAG, behaviors
from mlagents_bench.study.trainers import LEAST_CYCLES

# If a speed-up and the ratio of the two medians differ by this factor, a reader who divides them will wonder why.
SURPRISING_RATIO = 1.15
TOP_ROWS = 10  # such a reader looks only at the top of the ranking


@dataclass(frozen=True)
class Caveat:
    """One note or warning on a study."""

    code: str
    names: list[str] = field(default_factory=list)  # the configurations, runs or hosts that it concerns
    count: int = 0  # of the runs or episodes that it concerns
    numbers: dict[str, float] = field(default_factory=dict)


def notes(summary: Summary) -> Iterator[Caveat]:
    """Yields how the study was ranked, and which runs the ranking leaves out."""
    manifest = summary.manifest
    if manifest.goal:
        yield from _on_goal(summary)
    elif not acceleration.compares_trainers(summary):
        yield from _on_having_no_goal(summary)
    if cut := int(summary.counted["reused"].eq("curve").sum()):
        yield Caveat("curve-reused", count=cut)
    if resumed := list(summary.counted.loc[summary.counted["resumes"].gt(0).fillna(False), "run"]):
        yield Caveat("resumed", resumed)
    if manifest.max_seeds:
        yield Caveat("sequential-seeds")
        exhausted = [name for name in summary.compared if len(summary.arms[name].runs) >= manifest.max_seeds]
        if undecided := [name for name in exhausted if not summary.is_decided(name)]:
            yield Caveat("undecided", undecided, numbers={"max_seeds": manifest.max_seeds})
    if any(row.get("crosses_batches") for row in summary.rows.values()):
        yield Caveat("crosses-batches")
    if len(summary.from_other_hosts):
        yield Caveat(
            "other-host", sorted(summary.from_other_hosts["host"].dropna().unique()), len(summary.from_other_hosts)
        )
    for outcome in ("running", "interrupted"):
        if runs := list(summary.runs.loc[summary.runs["outcome"].isin([outcome]), "run"]):
            yield Caveat(outcome, runs)
    if len(manifest.runs) > len(summary.runs):
        yield Caveat("still-to-train", count=len(manifest.runs) - len(summary.runs))


def _on_goal(summary: Summary) -> Iterator[Caveat]:
    manifest = summary.manifest
    settings = behaviors(manifest.configurations[0].trainer, (manifest.goal or {}).get("behavior"))
    rates = [summary.rows[name]["steps_per_second"] for name in summary.ranked]
    rates = [rate for rate in rates if rate > 0]
    if settings and rates and manifest.runs:
        steps = settings[0]["summary_freq"]
        yield Caveat("resolution", numbers={"steps": steps, "low": steps / max(rates), "high": steps / min(rates)})
    if paired := [name for name in summary.compared if summary.rows[name]["paired"]]:
        yield Caveat("paired", paired)
    yield from _on_surprising_speedups(summary)


def _on_surprising_speedups(summary: Summary) -> Iterator[Caveat]:
    """Yields why a speed-up is far from the ratio of the two medians in the table."""
    baseline = summary.manifest.baseline
    on_other_seeds, on_all_runs = [], []
    for name in summary.compared[:TOP_ROWS]:
        row = summary.rows[name]
        if not row["median_seconds"]:
            continue
        of_medians = summary.rows[baseline]["median_seconds"] / row["median_seconds"]
        are_finite = 0 < of_medians < math.inf and 0 < row["speedup"] < math.inf
        if not are_finite or 1 / SURPRISING_RATIO < of_medians / row["speedup"] < SURPRISING_RATIO:
            continue
        arm = summary.arms[name]
        if (arm.sequential or row["paired"]) and arm.by_seed.keys() != summary.arms[baseline].by_seed.keys():
            on_other_seeds.append(name)
        else:
            numbers = {"of_medians": of_medians, "speedup": row["speedup"]}
            on_all_runs.append(Caveat("medians-differ", [name], numbers=numbers))
    if on_other_seeds:
        yield Caveat("seeds-differ", on_other_seeds)
    yield from on_all_runs[:1]


def _on_having_no_goal(summary: Summary) -> Iterator[Caveat]:
    if summary.ranked_by_reward and summary.counted["tag"].eq(ELO_TAG).all():
        yield Caveat("ranked-by-elo")
    if summary.metric == "common-reward":
        yield Caveat("ranked-by-common-reward")
    elif len(summary.ranked) > 1 or not summary.manifest.imported:
        yield Caveat("ranked-by-rate")
        if summary.ranked and not summary.recommended:
            yield Caveat("rewards-inconclusive")


def warnings(summary: Summary) -> Iterator[Caveat]:
    """Yields what may make the study's figures misleading."""
    manifest = summary.manifest
    counted = summary.counted
    warm_started = [
        one.name
        for one in manifest.configurations
        if one.name in summary.ranked and any(settings.get("init_path") for settings in behaviors(one.trainer))
    ]
    if 0 < len(warm_started) < len(summary.ranked):  # in a study file, init_path is a factor and so is ranked
        yield Caveat("warm-start", warm_started)
    if len({summary.configurations[name].step_cost_ms for name in summary.ranked}) > 1:
        yield Caveat("step-costs-differ")
    if cut := int(counted["eval_cut_episodes"].sum()):
        yield Caveat("episodes-cut", count=cut, numbers={"steps": (manifest.evaluation or {})["max_episode_steps"]})
    short = counted[counted["cycles"].lt(LEAST_CYCLES).fillna(False)]
    if len(short) and not manifest.goal:
        numbers: dict[str, float] = {"cycles": LEAST_CYCLES, "buffers": LEAST_CYCLES + 2}
        yield Caveat("few-cycles", list(short["configuration"].unique()), len(short), numbers)
