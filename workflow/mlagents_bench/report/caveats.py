"""The notes and warnings under a study's ranking."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench.analysis import acceleration, scaling
from mlagents_bench.analysis.caveats import Caveat
from mlagents_bench.analysis.open_intervals import OpenIntervals
from mlagents_bench.analysis.study import Conclusions
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report import player_label, verdicts
from mlagents_bench.wording import at_most, count, estimate, listing, number, time_option

MAX_RUN_WARNINGS = 20
BUILTIN_PLAYER = (
    "These runs used the built-in player, which is not Unity. They measure the real trainer, "
    "and say nothing of what Unity's Editor or renderer costs."
)
# The sentence for each code of analysis/caveats.py. `_sentence` fills in the fields.
SENTENCES = {
    "ranked-by-elo": "ELO is won against a run's own earlier selves, so it compares two runs only roughly.",
    "ranked-by-common-reward": "With no goal, runs are ranked by their time to the reward that the weakest good run "
    "reached. To choose the reward yourself, {set_a_goal}.",
    "ranked-by-rate": "This ranking is by steps per second, and not by the time to a goal. "
    "A higher rate need not mean faster learning.",
    "rewards-inconclusive": "The rewards do not show which run learnt faster, so none is recommended. "
    "To compare them, {set_a_goal}, or follow another curve with --tag.",
    "resolution": "The goal is checked every {steps:,} steps, so times have a resolution of {range} s.",
    "paired": "{names} learnt exactly as {baseline} did on each seed, "
    "so their times are compared seed by seed, to the last step that both took.",
    "medians-differ": "The medians of {baseline} and {names} are {of_medians}× apart, but the speed-up is {speedup}×. "
    "The speed-up is the median ratio over all pairs of their runs, so it does not depend on one run of each.",
    "seeds-differ": "{names} did not run all the same seeds as {baseline}. A speed-up is over the seeds that both "
    "have, and a median is over all of a configuration's own, so go by the speed-up.",
    "curve-reused": "{runs} had been trained further, for another goal or budget, and gave only the curve: "
    "no model, evaluation or CPU time. --again trains afresh.",
    "resumed": "Resumed from a checkpoint: {names}. The time adds up over the parts of such a run, without the work "
    "that was lost. Each part began with an empty buffer, which may have slowed its learning.",
    "sequential-seeds": "Seeds are added until each comparison is decided. "
    "The intervals allow for that repeated testing.",
    "undecided": "{names}: still undecided at max_seeds ({max_seeds}).",
    "crosses-batches": "Some comparisons cross batches, and a machine's speed drifts between commands. "
    "--again trains all as one batch.",
    "other-host": "Not counted: {runs} from another host ({names}). --again trains them here.",
    "running": "Still training, and so not counted yet: {names}.",
    "interrupted": "Interrupted, and so not counted yet: {names}.",
    "still-to-train": "{runs} of this study {are} still to train.",
    "warm-start": "{names} started from a trained model (init_path), and the time that this took is not counted.",
    "step-costs-differ": "The configurations differ in step_cost_ms, so their times are those of different games. "
    "That cost is an assumption, and a speed-up that comes from it is no gain that a setting can give.",
    "episodes-cut": "{episodes} had not ended after {steps:,} steps, and counted with the return so far. "
    "A model may be stuck. If episodes are that long, raise evaluation.max_episode_steps.",
    "few-cycles": "{runs} of {names} held fewer than {cycles} collect-and-update cycles after warm-up, so the rate "
    "may misjudge what updates cost. Raise the budget to at least {buffers} times the steps between updates "
    "(buffer_size, for ML-Agents' PPO).",
}
SCALING_LAWS = {"amdahl": "Amdahl's law", "usl": "the universal scalability law"}
SCALING_OBSTACLES = {
    "virtual-machine": "it is a virtual machine, whose cores need not be what they claim",
    "mixed-cores": "its cores are of mixed kinds",
    "too-few-cores": f"it has fewer than {scaling.MIN_CORES} cores",
    "no-smt": "it has one thread for each core",
}
SCALING_FOLLOWS = {
    "cores": "The best number of players follows the physical cores, and not the threads.",
    "threads": "The best number of players follows the hardware threads, and not the cores.",
    "neither": "The best number of players follows neither the cores nor the threads.",
    "unclear": "These runs cannot tell whether the best number of players follows cores or threads. Add seeds.",
}


def _sentence(summary: Summary, caveat: Caveat) -> str:
    numbers = caveat.numbers
    fields = {name: value if isinstance(value, int) else number(value) for name, value in numbers.items()}
    return SENTENCES[caveat.code].format(
        **fields,
        names=listing(caveat.names),
        baseline=summary.manifest.baseline,
        runs=count(caveat.count, "run"),
        are="is" if caveat.count == 1 else "are",
        episodes=count(caveat.count, "evaluation episode"),
        range=" to ".join(dict.fromkeys([number(numbers.get("low")), number(numbers.get("high"))])),
        set_a_goal="import with --goal" if summary.manifest.imported else "give the study a goal",
    )


def notes(summary: Summary, conclusions: Conclusions) -> Iterator[str]:
    """Yields each note on a study."""
    if conclusions.scaling:
        yield from _scaling_notes(conclusions.scaling)
    for caveat in conclusions.notes:
        yield _sentence(summary, caveat)
    yield from _accelerator_notes(conclusions)
    if conclusions.open_intervals:
        yield open_intervals_note(summary, conclusions.open_intervals)
    for result in conclusions.requirements:
        if result.passed:
            yield verdicts.requirement_result(summary, result)
    yield from summary.manifest.notes
    if summary.uses_builtin_player:
        yield f"{BUILTIN_PLAYER} {player_label.step_cost(summary.manifest)}".rstrip()


def _scaling_notes(result: scaling.ScalingResult) -> Iterator[str]:
    yield from map(verdicts.knee, result.fits[1:])  # the first is in the answer
    for fit in result.fits:
        if law := fit.law:
            terms = f"contention {law.contention:.2g}" + (f", crosstalk {law.crosstalk:.2g}" if law.crosstalk else "")
            yield f"On {verdicts.cpus(fit)}, a fit to {SCALING_LAWS[law.code]} gives {terms}."
    if not any(fit.law for fit in result.fits):
        yield f"No scaling law is fitted, since that takes {scaling.AMDAHL_LEVELS} numbers of players."
    if result.follows:
        yield SCALING_FOLLOWS[result.follows]
    else:
        obstacles = "; ".join(SCALING_OBSTACLES[code] for code in result.obstacles)
        yield f"This host cannot say whether that follows cores or threads: {obstacles}."


def _accelerator_notes(conclusions: Conclusions) -> Iterator[str]:
    pairs = conclusions.trainer_pairs
    if not conclusions.compares_trainers:  # if it does, its table has all this
        for pair in pairs:
            note = f"With mlagents-fast, {pair.stock} takes {estimate(*pair.gain, '×')} as many steps a second "
            note += f"({pair.fast}), in {number(pair.memory[1])} MB against {number(pair.memory[0])}."
            yield f"{note} That is {pair.share:.0%} of the ceiling." if pair.ceiling > 0 else note
        if len(pairs) > 1 and all(pair.gain.value > 0 for pair in pairs):
            yield f"The geometric mean of those {len(pairs)} gains is {number(acceleration.mean_gain(pairs))}×."
    if any(pair.ceiling > 0 for pair in pairs):
        yield "The ceiling is the rate of the same players with a trainer that answers at once, and learns nothing."


def open_intervals_note(summary: Summary, found: OpenIntervals | None) -> str:
    """Returns why some speed-ups have an unbounded interval, and what to try. It is empty if none has."""
    if not found:
        return ""
    missed = [
        f"{name} ({misses} of {count(summary.rows[name]['runs'], 'run')})" for name, misses in found.misses.items()
    ]
    cause = f"{listing(missed, 3)} missed the goal" if missed else "a time is 0"
    several, names = len(found.names) > 1, listing(found.names)
    subject = f"The intervals of {names} are" if several else f"The interval of {names} is"
    note = f"{subject} open, because {cause}."
    if not (found.larger_budget or found.max_steps):
        return note
    return f"{note} To close {'them' if several else 'it'}, {'; or '.join(_remedies(summary, found))}."


def _remedies(summary: Summary, found: OpenIntervals) -> list[str]:
    tune = summary.manifest.tune
    limits = ", ".join(f"{unit}: {float(f'{amount:.2g}'):.10g}" for unit, amount in found.larger_budget.items())
    budget = f"budget: {{{limits}}}"
    first = f"raise the trainer's max_steps above {found.max_steps:,}" if found.max_steps else f"try {budget}"
    if tune:
        longer = time_option(2 * tune.seconds)
        if found.larger_budget and tune.shortened:
            return [f"try {longer}, which leaves room for {budget}"]
        return [first, f"try {longer}, for more seeds"]
    return [first, f"use about {found.more_seeds} seeds"] if found.more_seeds else [first]


def warnings(summary: Summary, conclusions: Conclusions, losses: list[str]) -> Iterator[str]:
    """Yields each warning on a study. `losses` are the collect stage's lines on lost files."""
    by_file = defaultdict(list)
    for line in losses:
        by_file[re.sub(r"^.*?/runs/[^/]+/[^/ ]+", "", line)].append(line)  # the same file, in whichever run's folder
    for lines in by_file.values():
        yield _first_of(lines, ".")
    for caveat in conclusions.warnings:
        yield _sentence(summary, caveat)
    for lines in (_runs_without_a_rank(summary), _run_warnings(summary)):
        yield from at_most(lines, MAX_RUN_WARNINGS, "runs.csv")


def _first_of(lines: list[str], ending: str) -> str:
    """Lets the first line stand for others of its kind."""
    others = f" Likewise {count(len(lines) - 1, 'more run')}{ending}" if len(lines) > 1 else ""
    return f"{lines[0]}.{others}"


def _runs_without_a_rank(summary: Summary) -> list[str]:
    """Returns the `reason` of each run that the ranking's own table does not explain."""
    runs = summary.runs
    is_repeat_without_outcome = runs["outcome"].isna() & runs["configuration"].isin(summary.counted["configuration"])
    tables = [runs[is_repeat_without_outcome], summary.counted[summary.counted["tag"].isna()]]
    if summary.manifest.imported:
        tables.insert(0, summary.failed)
    return [f"{run['run']}: {run['reason']}." for table in tables for run in table.to_dict("records")]


def _run_warnings(summary: Summary) -> list[str]:
    """Returns the runs' `warnings`, each of the form `symptom; advice`. Those with the same advice share a line."""
    by_advice: dict[str, dict[str, str]] = defaultdict(dict)
    for run in summary.runs.dropna(subset="warnings").to_dict("records"):
        for warning in run["warnings"].splitlines():
            symptom, _, advice = warning.partition("; ")
            by_advice[advice or symptom].setdefault(run["run"], f"{run['run']}: {warning}")
    return [_first_of(list(by_run.values()), ": see runs.csv.") for by_run in by_advice.values()]
