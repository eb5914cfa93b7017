"""Finds the studies of a results folder that ask the same question, and averages each configuration over them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from mlagents_bench.analysis import acceleration, arms, comparison, stratified
from mlagents_bench.analysis.arms import Arm, Measure
from mlagents_bench.analysis.stratified import GeometricMean, StudyRatio
from mlagents_bench.analysis.summary import Summary

MIN_STUDIES = 2
LeftOut = Literal[
    "search",  # `tuned` is another set-up in each search
    "compares-trainers",  # its configurations are different workloads, so their ratios to the baseline mean nothing
    "no-goal",  # an import with no goal is ranked by a reward of its own
    "other-metric",  # it has a goal and the others have none, or the reverse
    "other-baseline",
    "nothing-shared",  # it has no finished runs of both the baseline and a shared configuration
]


class TimingConditions(NamedTuple):
    """The conditions under which a study was timed. Seconds and rates are averaged only where they are equal."""

    platform: tuple[tuple[str, ...], ...]  # the hosts, runtimes and engines
    step_cost_ms: float
    has_stock_baseline: bool


@dataclass(frozen=True)
class Mean:
    """One configuration against the baseline, over the studies in which both have finished runs."""

    speedup: GeometricMean
    ratios: dict[str, StudyRatio]  # by the study's name
    runs: int
    missed_runs: int
    missed_studies: int  # in which any of its runs missed the goal
    baseline_runs: int
    baseline_missed_runs: int
    baseline_missed_studies: int
    failed_runs: int  # crashes, which count in no figure, even if they leave a study with no run
    crosses_batches: bool


@dataclass(frozen=True)
class Overall:
    """The studies that share a baseline, a metric and further configuration names."""

    baseline: str
    challengers: list[str]  # the other configurations that have finished runs in at least two of the studies
    studies: list[Summary]
    timed: list[Summary]  # those of them whose seconds can be averaged. Steps are averaged over all.
    left_out: dict[str, LeftOut]  # by the study's name

    @property
    def has_goal(self) -> bool:
        """Whether the studies measure time to a goal. If not, they measure steps per second."""
        return bool(self.studies[0].manifest.goal)

    @property
    def measures(self) -> list[Measure]:
        """What is averaged. The first is the study's own metric, whether or not any study is in `timed`."""
        return ["seconds", "steps"] if self.has_goal else ["rate"]

    @property
    def has_stock_baseline(self) -> bool:
        """Whether the baseline of the timed studies trained without mlagents-fast."""
        return not any(self.baseline in study.manifest.accelerated for study in self.timed)

    @property
    def tags(self) -> list[str]:
        """The tags of all the studies."""
        return sorted({tag for study in self.studies for tag in study.manifest.tags})

    def studies_of(self, measure: Measure, tag: str | None = None) -> list[Summary]:
        """Returns the studies that count for a measure, or those of them that have a tag."""
        studies = self.studies if measure == "steps" else self.timed
        return [study for study in studies if tag is None or tag in study.manifest.tags]

    def means(self, measure: Measure, tag: str | None = None) -> dict[str, Mean]:
        """Returns the mean of each configuration that has one, the fastest first. The baseline is among them."""
        studies = self.studies_of(measure, tag)
        found = {name: mean for name in (self.baseline, *self.challengers) if (mean := _mean(studies, name, measure))}
        return dict(sorted(found.items(), key=lambda item: -item[1].speedup.capped.value))

    def on_common_studies(self, measure: Measure) -> "Overall":
        """Narrows this to the studies that have every configuration, so that none ranks high by skipping hard ones.

        Nothing is dropped if that would leave fewer than two studies, or fewer than half of them.
        """
        means, studies = self.means(measure).values(), self.studies_of(measure)
        common = [study for study in studies if all(study.manifest.name in mean.ratios for mean in means)]
        if len(common) < max(MIN_STUDIES, len(studies) / 2):
            return self
        return replace(self, studies=common, timed=[study for study in self.timed if study in common])


def find_overall(summaries: Sequence[Summary]) -> Overall | None:
    """Returns the largest set of studies that can be averaged, or None if no two can."""
    left_out = {one.manifest.name: code for one in summaries if (code := _why_never_averaged(one))}
    groups: dict[tuple[bool, str], list[Summary]] = defaultdict(list)
    for summary in summaries:
        if summary.manifest.name not in left_out:
            groups[bool(summary.manifest.goal), summary.manifest.baseline].append(summary)
    found = [overall for group in groups.values() if (overall := _of_group(group))]
    if not found:
        return None
    largest = max(found, key=lambda overall: (len(overall.studies), overall.has_goal))
    for (has_goal, baseline), group in groups.items():
        reason: LeftOut = "nothing-shared" if baseline == largest.baseline else "other-baseline"
        for summary in group:
            if summary not in largest.studies:
                left_out[summary.manifest.name] = reason if has_goal == largest.has_goal else "other-metric"
    largest.left_out.update(left_out)
    return largest


def _why_never_averaged(summary: Summary) -> LeftOut | None:
    if summary.manifest.tune:
        return "search"
    if summary.manifest.imported and not summary.manifest.goal:
        return "no-goal"
    return "compares-trainers" if acceleration.compares_trainers(summary) else None


def _of_group(group: list[Summary]) -> Overall | None:
    baseline = group[0].manifest.baseline
    counts = Counter(name for study in group for name in study.configurations if name in study.compared)
    challengers = [name for name, count in counts.items() if count >= MIN_STUDIES]
    # A study stays if a shared configuration only crashed in it, so that those crashes are reported.
    studies = [study for study in group if any(_has_ended(study, name) for name in challengers)]
    overall = Overall(baseline, challengers, studies, _timed_alike(studies), {})
    has_a_mean = studies and any(len(overall.means(measure)) > 1 for measure in overall.measures)
    return overall if has_a_mean else None


def _has_ended(study: Summary, name: str) -> bool:
    """Returns whether the study has finished runs of its baseline, and finished or failed ones of `name`."""
    has_failed = name in study.rows and study.rows[name]["failed"] > 0
    return name in study.compared or (has_failed and study.manifest.baseline in study.ranked)


def _timed_alike(studies: list[Summary]) -> list[Summary]:
    """Returns the largest set of studies that were timed alike. Any set with the stock trainer as baseline wins."""
    sets: dict[TimingConditions, list[Summary]] = defaultdict(list)
    for study in studies:
        baseline = study.configurations[study.manifest.baseline]
        platform = tuple(map(tuple, comparison.platform(study).values()))
        sets[TimingConditions(platform, baseline.step_cost_ms, baseline.name not in study.manifest.accelerated)].append(
            study
        )
    usable = [timing for timing in sets if len(sets[timing]) >= MIN_STUDIES]
    if not usable:
        return []
    return sets[max(usable, key=lambda timing: (timing.has_stock_baseline, len(sets[timing]), timing.step_cost_ms))]


def _mean(studies: list[Summary], name: str, measure: Measure) -> Mean | None:
    ratios = {study.manifest.name: ratio for study in studies if (ratio := _ratio(study, name, measure))}
    if not ratios:
        return None
    counted = [study for study in studies if study.manifest.name in ratios]
    own = [study.arms[name] for study in counted]
    baselines = [study.arms[study.manifest.baseline] for study in counted]

    def misses(of: list[Arm]) -> list[int]:
        return [] if measure == "rate" else [arm.misses for arm in of if arm.misses]

    return Mean(
        speedup=stratified.geometric_mean(list(ratios.values())),
        ratios=ratios,
        runs=sum(len(arm.runs) for arm in own),
        missed_runs=sum(misses(own)),
        missed_studies=len(misses(own)),
        baseline_runs=sum(len(arm.runs) for arm in baselines),
        baseline_missed_runs=sum(misses(baselines)),
        baseline_missed_studies=len(misses(baselines)),
        failed_runs=sum(study.rows[name]["failed"] for study in studies if name in study.rows),
        crosses_batches=any(study.rows[name].get("crosses_batches") for study in counted),
    )


def _ratio(study: Summary, name: str, measure: Measure) -> StudyRatio | None:
    baseline = study.manifest.baseline
    if name == baseline:
        return StudyRatio(0.0, 0.0, 0.0, [])
    return arms.study_ratio(study.arms[name], study.arms[baseline], measure) if name in study.compared else None
