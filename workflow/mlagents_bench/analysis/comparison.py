"""Compares two sets of runs of one study, called A and B. Each is analysed by itself, so nothing is pooled."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from scipy.stats import fisher_exact

from mlagents_bench.analysis import arms
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.stats import Estimate
from mlagents_bench.analysis.summary import RATIO, Summary

MAX_COMPARED = 60  # configurations
SIGNIFICANCE = 0.05
PLATFORM_COLUMNS = ("host", "runtime", "engine")  # seconds compare only where these agree
StepsChange = Literal["identical", "too-few-seeds", "fewer", "more", "no-clear-difference"]


class Reach(NamedTuple):
    """How many of a configuration's runs reached the goal. A run that crashed did not."""

    reached: int
    runs: int


class ReachChange(NamedTuple):
    """A configuration that reaches the goal on one side, and clearly less often or never on the other."""

    code: Literal["stopped-reaching", "started-reaching", "reaches-less-often", "reaches-more-often"]  # in B
    a: Reach
    b: Reach
    p_value: float  # of Fisher's exact test


@dataclass
class RankingAgreement:
    """How A and B order each pair of configurations."""

    pairs: int = 0
    same_order: int = 0
    clear_on_one_side: int = 0
    clear_on_neither: int = 0
    opposed: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class StudyComparison:
    """What differs between A and B. The dictionaries of changes are by configuration."""

    same_question: bool  # whether both have the same goal, or none. If not, nothing is compared.
    common: list[str]  # the configurations that are ranked on both sides
    platform_changes: dict[str, tuple[list[str], list[str]]]  # each of PLATFORM_COLUMNS that differs: A's and B's
    changed_settings: list[str]  # the configurations whose factors or trainer file differ
    reach_changes: dict[str, ReachChange] = field(default_factory=dict)
    steps_changes: dict[str, StepsChange] = field(default_factory=dict)  # in B's steps to the goal
    speedups: dict[str, Estimate] = field(default_factory=dict)  # of B over A. Empty if the platform differs.
    agreement: RankingAgreement = field(default_factory=RankingAgreement)


def compare_studies(a: Summary, b: Summary) -> StudyComparison:
    """Compares each configuration of B with the one of the same name in A."""
    common = [name for name in a.ranked if name in b.ranked][:MAX_COMPARED]
    platforms = {column: (_values(a, column), _values(b, column)) for column in PLATFORM_COLUMNS}
    in_a, in_b = ({one.name: (one.factors, one.trainer) for one in side.manifest.configurations} for side in (a, b))
    result = StudyComparison(
        same_question=_question(a) == _question(b),
        common=common,
        platform_changes={column: sides for column, sides in platforms.items() if sides[0] != sides[1]},
        changed_settings=[name for name in common if in_a[name] != in_b[name]],
    )
    if not result.same_question:
        return result
    result.agreement = _ranking_agreement(a, b, common)
    for name in a.arms:
        if a.manifest.goal and name in b.arms and (change := _reach_change(a, b, name)):
            result.reach_changes[name] = change
    for name in common:
        if name in result.reach_changes:
            continue  # a ratio of times would only blur that one side stopped reaching the goal
        if a.manifest.goal:
            result.steps_changes[name] = _steps_change(a.arms[name], b.arms[name])
        if not result.platform_changes:
            result.speedups[name] = RATIO[a.asked_metric](b.arms[name], a.arms[name])
    return result


def _question(summary: Summary) -> tuple[str, float] | None:
    goal = summary.manifest.goal
    return (goal["tag"], goal["reward"]) if goal else None


def _values(summary: Summary, column: str) -> list[str]:
    return sorted(summary.counted[column].dropna().unique())


def _ranking_agreement(a: Summary, b: Summary, names: list[str]) -> RankingAgreement:
    agreement = RankingAgreement(pairs=math.comb(len(names), 2))
    for pair in itertools.combinations(names, 2):
        verdicts = {a.verdict(*pair), b.verdict(*pair)}
        if verdicts == {"unclear"}:
            agreement.clear_on_neither += 1
        elif "unclear" in verdicts:
            agreement.clear_on_one_side += 1
        elif len(verdicts) == 1:
            agreement.same_order += 1
        else:
            agreement.opposed.append(pair)
    return agreement


def _reach(summary: Summary, name: str) -> Reach:
    row = summary.rows[name]
    return Reach(row["reached"], row["runs"] + row["failed"])


def _reach_change(a: Summary, b: Summary, name: str) -> ReachChange | None:
    in_a = _reach(a, name)
    in_b = _reach(b, name)
    if not (in_a.runs and in_b.runs):
        return None
    fell = in_b.reached / in_b.runs < in_a.reached / in_a.runs
    better, worse = (a, b) if fell else (b, a)
    if a.manifest.budget != b.manifest.budget and _ended_too_early(worse.arms[name], better.arms[name]):
        return None
    p_value = float(fisher_exact([[side.reached, side.runs - side.reached] for side in (in_a, in_b)]).pvalue)
    more = _reach(better, name)
    if _reach(worse, name).reached == 0 and 2 * more.reached > more.runs:
        return ReachChange("stopped-reaching" if fell else "started-reaching", in_a, in_b, p_value)
    if p_value <= SIGNIFICANCE:
        return ReachChange("reaches-less-often" if fell else "reaches-more-often", in_a, in_b, p_value)
    return None


def _ended_too_early(missing: Arm, reaching: Arm) -> bool:
    """Returns whether a smaller budget explains the misses: they ended before the other side's slowest run arrived."""
    steps = missing.to_goal("steps")
    return bool((steps.spent[~steps.reached] < reaching.known("steps_to_goal").max(initial=0)).any())


def _steps_change(a: Arm, b: Arm) -> StepsChange:
    in_a, in_b = ({run["seed"]: run["steps_to_goal"] for run in arm.runs if run["seed"] is not None} for arm in (a, b))
    seeds = in_a.keys() & in_b.keys()
    if any(in_a[seed] for seed in seeds) and all(in_a[seed] == in_b[seed] for seed in seeds):
        return "identical"
    ratio = arms.goal_ratio(b, a, "steps")
    if math.isnan(ratio.low):
        return "too-few-seeds"
    if ratio.verdict == "unclear":
        return "no-clear-difference"
    return "fewer" if ratio.verdict == "faster" else "more"
