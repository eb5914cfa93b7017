"""Where two sets of runs of one study agree. Each is analysed by itself, so nothing is pooled."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from scipy.stats import fisher_exact

from mlagents_bench.analysis import arms
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.findings import cell, goal_words
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.wording import ENGINE_NOTE, count, estimate, listing

MOST_COMPARED = 60
SETTING = ("host", "runtime", "engine")
SIGNIFICANCE = 0.05
REACH_WORDS = {
    "stopped-reaching": "stopped reaching the goal",
    "started-reaching": "started reaching the goal",
    "reaches-less-often": "reaches the goal less often",
    "reaches-more-often": "reaches the goal more often",
}


class Reach(NamedTuple):
    """How many of a configuration's runs reached the goal. A run that crashed did not."""

    reached: int
    runs: int


class ReachChange(NamedTuple):
    code: str  # a key of REACH_WORDS
    a: Reach
    b: Reach
    p_value: float  # of Fisher's exact test


class Comparison:
    def __init__(self, a: Summary, b: Summary) -> None:
        self.a, self.b = a, b
        self.common = [name for name in a.ranked if name in b.ranked][:MOST_COMPARED]
        self.same_question = _question(a) == _question(b)
        self.alike = all(_values(a, column) == _values(b, column) for column in SETTING)

    def table(self) -> list[list[str]]:
        """A header and a row for each configuration that has runs on either side."""
        header = ["Configuration"]
        for side, summary in zip("AB", (self.a, self.b), strict=True):
            header += [f"{side}: {'seconds to goal' if summary.manifest.goal else 'steps/s'}", f"{side}: speed-up"]
        rows = []
        for name in dict.fromkeys([*self.a.ranked, *self.b.ranked]):
            rows.append([name])
            for summary in (self.a, self.b):
                row = summary.rows.get(name, {})
                speedup = "baseline" if row.get("verdict") == "baseline" else cell(row, "speedup", "×")
                rows[-1] += [cell(row, "median_seconds" if summary.manifest.goal else "steps_per_second"), speedup]
        return [header, *rows]

    def findings(self) -> Iterator[str]:
        if not self.same_question:
            yield f"A ranks by {_question(self.a)} and B by {_question(self.b)}, so they cannot be compared."
        elif not (self.common or self.reach_changes):
            yield "No configuration has runs on both sides."
        else:
            yield from self._reaching()
            yield from self._steps()
            yield from self._rankings()
            yield from self._change()
        yield from self._differences()

    @cached_property
    def reach_changes(self) -> dict[str, ReachChange]:
        """The configurations that reach the goal on one side, and clearly less often or never on the other."""
        if not (self.same_question and self.a.manifest.goal):
            return {}
        found = {name: _reach_change(self.a, self.b, name) for name in self.a.arms if name in self.b.arms}
        return {name: change for name, change in found.items() if change}

    @property
    def _timed(self) -> list[str]:
        """Where one side stopped reaching the goal, a ratio of times would only blur that."""
        return [name for name in self.common if name not in self.reach_changes]

    def _reaching(self) -> Iterator[str]:
        for name, change in self.reach_changes.items():
            counts = f"{change.b.reached} of {count(change.b.runs, 'run')} reached it in B"
            counts += f", and {change.a.reached} of {change.a.runs} in A"
            chance = " So few runs cannot rule out chance." if change.p_value > SIGNIFICANCE else ""
            yield f"{name} {REACH_WORDS[change.code]} in B: {counts}.{chance}"

    def _steps(self) -> Iterator[str]:
        if not self.a.manifest.goal:
            return
        by_verdict = defaultdict(list)
        for name in self._timed:
            by_verdict[_steps_verdict(self.a.arms[name], self.b.arms[name])].append(name)
        for verdict, names in by_verdict.items():
            yield f"Steps to the goal {verdict}: {listing(names, MOST_COMPARED)}."

    def _rankings(self) -> Iterator[str]:
        agree, opposed, one_sided, neither = 0, [], 0, 0
        for pair in itertools.combinations(self.common, 2):
            verdicts = {summary.verdict(*pair) for summary in (self.a, self.b)}
            agree += verdicts in ({"faster"}, {"slower"})
            neither += verdicts == {"unclear"}
            one_sided += len(verdicts) == 2 and "unclear" in verdicts
            opposed += [" against ".join(pair)] * (verdicts == {"faster", "slower"})
        if len(self.common) > 1:
            verdict = (
                "disagree" if opposed else "agree wherever both are clear" if agree else "are too unclear to compare"
            )
            yield (
                f"The rankings {verdict}. Of {count(math.comb(len(self.common), 2), 'pair')} of configurations, "
                f"{agree} clearly in the same order, {len(opposed)} clearly opposed, "
                f"{one_sided} clear on one side only, and {neither} on neither."
            )
            yield from [f"Opposed: {listing(opposed)}."] if opposed else []
            yield " ".join(
                f"The fastest in {side}: {listing(summary.leaders).replace(' and ', ' or ')}."
                for side, summary in zip("AB", (self.a, self.b), strict=True)
            )

    def _change(self) -> Iterator[str]:
        """Before and after a change. Seconds from unlike hosts say nothing of one."""
        ratio = arms.goal_ratio if self.a.manifest.goal else arms.rate_ratio
        if not (self.alike and self._timed):
            return
        for name in self._timed:
            change = ratio(self.b.arms[name], self.a.arms[name])
            verdict = change.verdict.replace("unclear", "no clear difference")
            yield f"{name} in B over A: {estimate(*change, '×')}, {verdict}."
        yield "Those intervals do not cover how the machine drifted between the two."

    def _differences(self) -> Iterator[str]:
        a, b = self.a, self.b
        for column in SETTING:
            if _values(a, column) != _values(b, column):
                yield f"The {column} differs, so seconds need not agree: {_values(a, column)}; {_values(b, column)}."
        if a.manifest.budget != b.manifest.budget:
            yield "The budgets differ, and with them what counts as a miss."
        if a.manifest.baseline != b.manifest.baseline:
            yield f"The speed-ups are over {a.manifest.baseline} in A, and over {b.manifest.baseline} in B."
        ours, theirs = ({c.name: (c.factors, c.trainer) for c in side.manifest.configurations} for side in (a, b))
        if changed := [name for name in self.common if ours[name] != theirs[name]]:
            yield f"The settings differ in {listing(changed)}."
        if any((side.counted["engine"] == "builtin").any() for side in (a, b)):
            yield ENGINE_NOTE


def _question(summary: Summary) -> str:
    return f"time to {goal_words(summary.manifest.goal)}" if summary.manifest.goal else "steps per second"


def _values(summary: Summary, column: str) -> str:
    return listing(sorted(summary.counted[column].dropna().unique())) or "not recorded"


def _reach(summary: Summary, name: str) -> Reach:
    arm = summary.arms[name]
    return Reach(len(arm.runs) - arm.misses, len(arm.runs) + summary.rows[name]["failed"])


def _reach_change(a: Summary, b: Summary, name: str) -> ReachChange | None:
    in_a, in_b = _reach(a, name), _reach(b, name)
    if not (in_a.runs and in_b.runs):
        return None
    fell = in_b.reached / in_b.runs < in_a.reached / in_a.runs
    better, worse = (a, b) if fell else (b, a)
    if a.manifest.budget != b.manifest.budget and _ended_too_early(worse.arms[name], better.arms[name]):
        return None
    p_value = float(fisher_exact([[side.reached, side.runs - side.reached] for side in (in_a, in_b)]).pvalue)
    more, fewer = _reach(better, name), _reach(worse, name)
    if fewer.reached == 0 and 2 * more.reached > more.runs:
        return ReachChange("stopped-reaching" if fell else "started-reaching", in_a, in_b, p_value)
    if p_value <= SIGNIFICANCE:
        return ReachChange("reaches-less-often" if fell else "reaches-more-often", in_a, in_b, p_value)
    return None


def _ended_too_early(missing: Arm, reaching: Arm) -> bool:
    """Whether a smaller budget explains the misses: they ended before the other side's slowest run got there."""
    missed, needed = missing.to_goal("steps"), reaching.known("steps_to_goal")
    return bool((missed.spent[~missed.reached] < needed.max(initial=0)).any())


def _steps_verdict(a: Arm, b: Arm) -> str:
    ours, theirs = (
        {run["seed"]: run["steps_to_goal"] for run in arm.runs if run["seed"] is not None} for arm in (a, b)
    )
    seeds = ours.keys() & theirs.keys()
    if any(ours[seed] for seed in seeds) and all(ours[seed] == theirs[seed] for seed in seeds):
        return "are identical for every shared seed"
    ratio = arms.goal_ratio(b, a, "steps")
    if math.isnan(ratio.low):
        return "have too few seeds to compare"
    words = {"faster": "are clearly fewer in B", "slower": "are clearly more in B"}
    return words.get(ratio.verdict, "show no clear difference")
