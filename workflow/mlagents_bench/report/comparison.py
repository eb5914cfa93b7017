"""The table and the sentences that `compare` prints."""

from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench.analysis.comparison import MAX_COMPARED, SIGNIFICANCE, StudyComparison
from mlagents_bench.analysis.summary import MEDIAN_COLUMN, Summary
from mlagents_bench.report import caveats, player_label, verdicts
from mlagents_bench.report.ranking import CODE_WORDS, Table, cell
from mlagents_bench.wording import count, estimate, listing

REACH_CHANGES = {
    "stopped-reaching": "stopped reaching the goal",
    "started-reaching": "started reaching the goal",
    "reaches-less-often": "reaches the goal less often",
    "reaches-more-often": "reaches the goal more often",
}
STEPS_CHANGES = {
    "identical": "are identical for every shared seed",
    "too-few-seeds": "have too few seeds to compare",
    "faster": "are clearly fewer in B",
    "slower": "are clearly more in B",
    "no-clear-difference": "show no clear difference",
}


def comparison_table(a: Summary, b: Summary) -> Table:
    """Returns a row for each configuration that is ranked on either side."""
    names = list(dict.fromkeys([*a.ranked, *b.ranked]))
    columns = [["Configuration", *names]]
    for label, side in (("A", a), ("B", b)):
        medians = [cell(side, name, MEDIAN_COLUMN[side.asked_metric]) for name in names]
        speedups = [
            "baseline" if name == side.manifest.baseline else cell(side, name, "speedup", "×") for name in names
        ]
        columns.append([f"{label}: {'seconds to goal' if side.manifest.goal else 'steps/s'}", *medians])
        columns.append([f"{label}: speed-up", *speedups])
    return [list(row) for row in zip(*columns, strict=True)]


def comparison_lines(a: Summary, b: Summary, comparison: StudyComparison, with_speedups: bool) -> Iterator[str]:
    """Yields what changed from A to B, and then what differs in how the two were measured.

    A gate has its own verdicts on the speed and on reaching the goal, so it leaves these out with `with_speedups`.
    """
    if not comparison.same_question:
        yield f"A ranks by {_question(a)} and B by {_question(b)}, so they cannot be compared."
    elif not (comparison.common or comparison.reach_changes):
        yield "No configuration has runs on both sides."
    if with_speedups:
        yield from _reach_changes(comparison)
    yield from _steps_changes(comparison)
    if len(comparison.common) > 1:
        yield from _agreement(comparison)
        yield f"The fastest in A: {listing(a.leaders, last='or')}. The fastest in B: {listing(b.leaders, last='or')}."
    if with_speedups:
        for name, speedup in comparison.speedups.items():
            yield f"{name} in B over A: {estimate(*speedup, '×')}, {CODE_WORDS[speedup.code]}."

    for column, sides in comparison.platform_changes.items():
        in_a, in_b = (listing(values) or "not recorded" for values in sides)
        yield f"The {column} differs, so seconds need not agree: {in_a}; {in_b}."
    if a.manifest.budget != b.manifest.budget:
        yield "The budgets differ, and with them what counts as a miss."
    if a.manifest.baseline != b.manifest.baseline:
        yield f"The speed-ups are over {a.manifest.baseline} in A, and over {b.manifest.baseline} in B."
    if a.uses_builtin_player or b.uses_builtin_player:
        yield caveats.BUILTIN_PLAYER
    in_a, in_b = (player_label.step_cost(side.manifest) for side in (a, b))
    step_costs = {"Both sides": in_a} if in_a == in_b else {"A": in_a, "B": in_b}
    yield from (f"{label}: {step_cost}" for label, step_cost in step_costs.items() if step_cost)


def drift_line(comparison: StudyComparison) -> str:
    """Returns what a machine's drift means for the speed-ups of B over A."""
    if comparison.alternated:
        return "A and B were trained in turns, which evens out a slow drift of the machine."
    return "The intervals of B over A do not cover how the machine drifted between the two."


def _question(summary: Summary) -> str:
    goal = summary.manifest.goal
    if not goal:
        return "steps per second"
    held = f" for {goal['hold']} summaries" if goal["hold"] > 1 else ""
    return f"time to {verdicts.goal_words(goal)}{held}"


def _reach_changes(comparison: StudyComparison) -> Iterator[str]:
    for name, change in comparison.reach_changes.items():
        line = f"{name} {REACH_CHANGES[change.code]} in B: {change.b.reached} of {count(change.b.runs, 'run')} "
        line += f"reached it in B, and {change.a.reached} of {change.a.runs} in A."
        yield f"{line} So few runs cannot rule out chance." if change.p_value > SIGNIFICANCE else line


def _steps_changes(comparison: StudyComparison) -> Iterator[str]:
    by_code = defaultdict(list)
    for name, code in comparison.steps_changes.items():
        by_code[code].append(name)
    for code, names in by_code.items():
        yield f"Steps to the goal {STEPS_CHANGES[code]}: {listing(names, MAX_COMPARED)}."


def _agreement(comparison: StudyComparison) -> Iterator[str]:
    pairs = comparison.agreement
    if pairs["opposed"]:
        verdict = "disagree"
    elif pairs["same-order"]:
        verdict = "agree wherever both are clear"
    else:
        verdict = "are too unclear to compare"
    yield (
        f"The rankings {verdict}. Of {count(sum(map(len, pairs.values())), 'pair')} of configurations, "
        f"{len(pairs['same-order'])} clearly in the same order, {len(pairs['opposed'])} clearly opposed, "
        f"{len(pairs['clear-on-one-side'])} clear on one side only, and {len(pairs['clear-on-neither'])} on neither."
    )
    if pairs["opposed"]:
        yield f"Opposed: {listing([' against '.join(pair) for pair in pairs['opposed']])}."
