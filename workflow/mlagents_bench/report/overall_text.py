"""The mean over studies in words and tables, for the terminal and the report."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mlagents_bench.analysis.arms import Measure
from mlagents_bench.analysis.overall import Mean, Overall
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report.ranking import Table
from mlagents_bench.wording import bounds, count, estimate, interval, listing, number

MEASURES = {"seconds": "time to the goal", "steps": "steps to the goal", "rate": "steps per second"}
LEFT_OUT = {
    "search": "the settings that a search finds are its own",
    "compares-trainers": "each pair of configurations there is a workload of its own",
    "no-goal": "imported with no goal",
    "other-metric": "time to a goal and steps per second are never averaged together",
    "other-baseline": "a baseline other than {baseline}",
    "nothing-shared": "no finished runs of both {baseline} and a shared configuration",
}
CAPPED = (
    "Within the budget, a run that missed the goal counts with what it had spent. It never beats another run, "
    "and two misses tie. With no budget, a miss could have taken any longer time, so misses leave a side open."
)
FIXED_TASKS = "Each study has the same weight. The intervals cover other seeds of these studies, and not other tasks."
MAX_COLUMNS = 7  # configurations, in a table that has a column for each


class MeasureText(NamedTuple):
    """The tables of one measure."""

    heading: str
    table: Table
    by_tag: Table
    by_study: Table
    labels: list[str]  # the footnotes that limit the meaning of its tables and figures


class OverallText:
    """All that is said of the mean over studies.

    Attributes:
        leader: The fastest configuration on the common studies. It is empty if none reached a goal.
        gain, basis, confidence: The leader's result, as the three parts of one statement.
        on_misses: What the misses mean for that result. It is empty if there are none.
        common: For each measure, the studies on which the configurations are ranked.
        measures: The tables of each measure that has a mean.
        labels: The footnotes of a figure that covers all measures.
    """

    def __init__(self, overall: Overall) -> None:
        self._overall = overall
        # Seconds make the headline only where they are compared with the stock trainer's.
        measures = overall.measures if overall.has_stock_baseline else overall.measures[::-1]
        means = {measure: overall.means(measure) for measure in measures}
        self.means = {measure: by_name for measure, by_name in means.items() if len(by_name) > 1}
        self.common = {measure: overall.on_common_studies(measure) for measure in self.means}
        self.title = f"Over {studies(len(overall.studies))}"
        self.measures = {measure: self._tables(measure) for measure in self.means}
        self.labels = list(_labels(overall.studies))
        self.notes = list(self._notes())
        self.on_misses = ""
        self._state_result(next(iter(self.means)))

    @property
    def answer(self) -> str:
        """The leader's result, as a paragraph."""
        if not self.leader:
            return self.on_misses
        return f"{self.leader} is {self.gain} {self.basis}. {self.confidence} {self.on_misses}".rstrip()

    def _state_result(self, measure: Measure) -> None:
        baseline = self._overall.baseline
        means = {name: mean for name, mean in self.means[measure].items() if mean.missed_runs < mean.runs}
        baseline_reached = means.pop(baseline, None)
        if not means:
            self.leader = ""
            self.on_misses = f"Only {baseline} reached a goal." if baseline_reached else "No run reached its goal."
            return
        ranked = self.common[measure].means(measure)
        self.leader = max((name for name in ranked if name in means), key=lambda name: len(ranked[name].ratios))
        mean = means[self.leader]
        capped = mean.speedup.capped
        within = " within the budget" if _has_misses(mean) else ""
        self.gain = number(capped.value, "×")
        self.basis = f"as fast as {baseline}{within}, in {MEASURES[measure]}. "
        self.basis += f"That is the geometric mean of {studies(len(mean.ratios))}"
        self.confidence = f"Its 95% interval is {interval(capped.low, capped.high)}"
        if math.isnan(capped.low):
            self.confidence = "It is unconfirmed: an interval needs two runs of each in every study."
        else:
            self.confidence += ", which is no clear difference." if capped.verdict == "unclear" else "."
        if within:
            self.on_misses = (
                f"{self.leader} missed the goal in {mean.missed_runs} of {count(mean.runs, 'run')}, and {baseline} "
                f"in {mean.baseline_missed_runs} of {mean.baseline_runs}. {_without_budget(mean)}"
            ).rstrip()

    def _tables(self, measure: Measure) -> MeasureText:
        means = self.means[measure]
        has_misses = any(map(_has_misses, means.values()))
        rows = []
        for name, mean in means.items():
            is_baseline = name == self._overall.baseline
            row = {"Configuration": name, "Studies": str(len(mean.ratios))}
            if measure != "rate":
                row["Reached"] = f"{mean.runs - mean.missed_runs} of {mean.runs}"
            speedup = "baseline" if is_baseline else estimate(*mean.speedup.capped, "×")
            if has_misses:
                row["Within the budget (95%)"] = speedup
                row["With no budget (95%)"] = "" if is_baseline else _uncapped(mean)
            else:
                row["Speed-up (95%)"] = speedup
            rows.append(row)
        table = [list(rows[0]), *(list(row.values()) for row in rows)]
        heading = f"Speed-up over {self._overall.baseline} in {MEASURES[measure]}"
        labels = list(_labels(self._overall.studies_of(measure)))
        return MeasureText(heading, table, self._by_tag(measure), self._by_study(measure), labels)

    def _columns(self, measure: Measure) -> list[str]:
        return [name for name in self.means[measure] if name != self._overall.baseline][:MAX_COLUMNS]

    def _by_tag(self, measure: Measure) -> Table:
        names = self._columns(measure)
        table = [["Tag", "Studies", *names]]
        for tag in self._overall.tags:
            if tagged := len(self._overall.studies_of(measure, tag)):
                means = self._overall.means(measure, tag)
                table.append([tag, str(tagged), *(_tag_cell(means.get(name), tagged) for name in names)])
        return table

    def _by_study(self, measure: Measure) -> Table:
        names = self._columns(measure)
        table = [["Study", self._overall.baseline, *names]]
        for study in self._overall.studies_of(measure):
            cells = [_study_cell(study, name, self.means[measure][name]) for name in (self._overall.baseline, *names)]
            table.append([study.manifest.name, *cells])
        return table

    def _notes(self) -> Iterator[str]:
        overall = self._overall
        every = [mean for means in self.means.values() for mean in means.values()]
        if any(map(_has_misses, every)):
            yield CAPPED
        yield FIXED_TASKS
        if not overall.has_goal:
            yield "These studies have no goal. A higher rate need not mean faster learning."
        if any(len({len(mean.ratios) for mean in means.values()}) > 1 for means in self.means.values()):
            yield "Not every configuration has runs in every study, so two rows may not cover the same tasks."
        yield from self._on_timing()
        for name, mean in self.means.get(overall.measures[-1], {}).items():  # that measure has the most studies
            if mean.failed_runs:
                yield f"{count(mean.failed_runs, 'run')} of {name} failed. A failed run is no miss, and counts nowhere."
        if due := sum(study.uncounted_runs for study in overall.studies):
            yield f"The studies are not complete: {count(due, 'run')} cannot be counted yet."
        by_code = defaultdict(list)
        for name, code in overall.left_out.items():
            by_code[code].append(name)
        for code, names in by_code.items():
            yield f"Left out: {listing(names)} ({LEFT_OUT[code].format(baseline=overall.baseline)})."

    def _on_timing(self) -> Iterator[str]:
        overall = self._overall
        if untimed := [study.manifest.name for study in overall.studies if study not in overall.timed]:
            yield (
                f"{'Only steps are counted in' if overall.has_goal else 'Left out:'} {listing(untimed)}. Times are "
                "averaged only over studies with the same host, runtime, engine, step_cost_ms and baseline's trainer."
            )
        if not overall.has_stock_baseline:
            yield f"{overall.baseline} trains with mlagents-fast, so no time here is compared with mlagents-learn's."
        timed = self.means.get(overall.measures[0], {})
        if crossing := [name for name, mean in timed.items() if mean.crosses_batches]:
            yield f"Some comparisons of {listing(crossing)} cross batches. The intervals leave out the machine's drift."


def studies(amount: int) -> str:
    """Returns `1 study` or `12 studies`."""
    return f"{amount} {'study' if amount == 1 else 'studies'}"


def _labels(summaries: list[Summary]) -> Iterator[str]:
    if any(study.uses_builtin_player for study in summaries):
        yield "Built-in player, not Unity."
    costs = [sorted({one.step_cost_ms for one in study.configurations.values()}) for study in summaries]
    if assumed := sorted({cost for of_study in costs for cost in of_study if cost}):
        where = "" if all(map(any, costs)) else f", in {sum(map(any, costs))} of the studies"
        amounts = listing([f"{cost:g}" for cost in assumed], last="or")
        yield f"It computes for an assumed {amounts} ms in each exchange (step_cost_ms){where}."
    fast = Counter(name for study in summaries for name in study.manifest.accelerated)
    everywhere = [name for name in fast if fast[name] == sum(name in study.configurations for study in summaries)]
    parts = [listing(everywhere, 4)] if everywhere else []
    if somewhere := [name for name in fast if name not in everywhere]:
        parts.append(f"in some studies, {listing(somewhere, 4)}")
    if parts:
        yield f"Trained with mlagents-fast: {'; '.join(parts)}."


def _has_misses(mean: Mean) -> bool:
    return bool(mean.missed_runs or mean.baseline_missed_runs)


def _is_unbounded(mean: Mean) -> bool:
    return mean.speedup.low == 0 and mean.speedup.high == math.inf


def _uncapped(mean: Mean) -> str:
    return "unknown: both missed" if _is_unbounded(mean) else bounds(mean.speedup.low, mean.speedup.high, "×") or "–"


def _without_budget(mean: Mean) -> str:
    if _is_unbounded(mean):
        return "Since both missed, the speed-up with no budget could be higher or lower."
    if math.isnan(mean.speedup.low):
        return ""
    return f"With no budget, the speed-up is {_uncapped(mean)}, with 95% confidence."


def _tag_cell(mean: Mean | None, tagged: int) -> str:
    if not mean:
        return "–"
    cell = estimate(*mean.speedup.capped, "×")
    return cell if len(mean.ratios) == tagged else f"{cell} in {len(mean.ratios)} of them"


def _study_cell(study: Summary, name: str, mean: Mean) -> str:
    ratio = mean.ratios.get(study.manifest.name)
    if not ratio:
        return "failed" if study.rows.get(name, {}).get("failed") else "–"
    cell = number(math.exp(ratio.capped), "×")
    arm = study.arms[name]
    if not (study.manifest.goal and arm.misses):
        return cell
    detail = f"{arm.misses} of {len(arm.runs)} missed"
    if arm.misses == len(arm.runs):  # misses tie, however far from the goal they ended
        detail += f"; median final reward {number(study.rows[name].get('final_reward'))}"
    return f"{cell} ({detail})"
