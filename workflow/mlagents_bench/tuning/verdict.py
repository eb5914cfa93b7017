"""What the confirmation comes to: a code for each trainer, and its words."""

import math
from typing import Literal, NamedTuple

from mlagents_bench.analysis import sharpness
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.planning.plan import StudyPlan
from mlagents_bench.store.search import FAST
from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.tuning.evaluation_gate import LEAST_RUNS, Gate, GateResult, Runs
from mlagents_bench.tuning.log import Confirmation
from mlagents_bench.tuning.subject import WINNER
from mlagents_bench.tuning.throughput_search import GAIN
from mlagents_bench.wording import bounds, count, number, time_option

NO_CHANGE = "Change nothing."
Code = Literal[
    "recommended",
    "not-tried",  # mlagents-fast does not apply, or the study leaves it out
    "too-short",  # the time or the budget left no room to confirm it
    "no-gain",  # in the search
    "too-few-seeds",
    "too-few-cycles",
    "not-faster",
    "failed",
    "models-below-bar",
    "models-not-shown",
]


class Verdict(NamedTuple):
    code: Code
    answer: str

    @property
    def recommended(self) -> bool:
        return self.code == "recommended"


class Evidence(NamedTuple):
    summary: Summary
    returns: dict[tuple[str, int], list[float]]  # of each run's episodes, by its configuration and seed
    gate: Gate | None

    def runs_of(self, name: str, outcomes: tuple[str, ...] = ("reached",)) -> Runs:
        keys = [(name, run["seed"]) for run in self.summary.arms[name].runs if run["outcome"] in outcomes]
        return [self.returns[key] for key in keys if key in self.returns]


def episode_returns(plan: StudyPlan, summary: Summary) -> dict[tuple[str, int], list[float]]:
    """Those of the behavior that the summary follows. An evaluation that failed or is not finite is left out."""
    followed = {(run["configuration"], run["seed"]): run["behavior"] for run in summary.counted.to_dict("records")}
    found = {}
    for slot, attempt in zip(plan.manifest.runs, plan.matched, strict=True):
        run, evaluation = (slot.configuration, slot.seed), attempt.evaluation(slot.evaluation) if attempt else None
        played = (evaluation.behaviors or {}).get(followed.get(run, "")) if evaluation else None
        if played and played.returns and all(map(math.isfinite, played.returns)):
            found[run] = played.returns
    return found


def judge(evidence: Evidence, asked: Confirmation) -> Verdict:
    """Of the search's winner, with the stock trainer."""
    if WINNER in evidence.summary.arms:
        return _judge(evidence, asked, WINNER, "the search's leader", NO_CHANGE)
    if asked.stock_left_out:
        longer = f"To confirm it with mlagents-learn too, try {time_option(2 * asked.limit)}."
        return Verdict("too-short", f"There was time to confirm the search's leader only with mlagents-fast. {longer}")
    return Verdict("no-gain", f"The search found nothing faster than {evidence.summary.manifest.baseline}. {NO_CHANGE}")


def judge_fast(evidence: Evidence, asked: Confirmation, applies: bool) -> Verdict:
    """Of the same settings with mlagents-fast. Where it `applies` and is not in the confirmation, this says why."""
    if FAST in evidence.summary.arms:
        return _judge(evidence, asked, FAST, f"{FAST}, with mlagents-fast,", "Stay with mlagents-learn.")
    if not applies:
        return Verdict("not-tried", "")
    if asked.fast_gain is None:
        return Verdict("too-short", "The search ended before mlagents-fast could be compared.")
    if asked.fast_gain == 0:
        return Verdict("failed", "mlagents-fast failed in its trial; trials.csv has the reason.")
    trial = f"In one short trial, mlagents-fast took {number(asked.fast_gain)}× the steps per second"
    if asked.fast_gain < GAIN:
        return Verdict("no-gain", f"{trial}, which is too little to confirm.")
    return Verdict("too-short", f"{trial}, but no time was left to confirm that.")


def together(stock: Verdict, fast: Verdict) -> str:
    first = stock.answer.replace(NO_CHANGE, "Change no setting.") if fast.recommended else stock.answer
    return f"{first} {fast.answer}".strip()


def _judge(evidence: Evidence, asked: Confirmation, name: str, it: str, otherwise: str) -> Verdict:
    """`it` names the configuration in a sentence, and `otherwise` is the advice if it is not recommended."""
    summary = evidence.summary
    baseline, has_goal = summary.manifest.baseline, bool(summary.manifest.goal)
    speedup, arm = summary.speedup(name, baseline), summary.arms[name]
    seeds = f"{count(len(arm.runs), 'seed')} that the search never saw"
    if len(summary.arms[baseline].runs) < len(arm.runs):
        seeds += f" ({len(summary.arms[baseline].runs)} of them for {baseline})"
    if math.isnan(speedup.low):
        return Verdict("too-few-seeds", f"{seeds} are too few for an interval, so {it} is unconfirmed. {otherwise}")
    if not has_goal and any((summary.arms[one].known("cycles") < LEAST_CYCLES).any() for one in (name, baseline)):
        cause = f"Some runs held fewer than {LEAST_CYCLES} update cycles, which a rate needs, so {it} is unconfirmed."
        fix = f"try {time_option(2 * asked.limit)}" if asked.seconds else "raise the study's budget"
        return Verdict("too-few-cycles", f"{cause} {otherwise} For longer runs, {fix}.")
    figure = _speedup_words(summary, name)
    to_close = f" {sharpness.why_open(summary, [name])}" if speedup.is_open else ""
    if name == FAST and WINNER in summary.arms and summary.speedup(WINNER, baseline).is_open and not arm.misses:
        to_close = ""  # the baseline's misses, of which the other verdict has told
    was = f"On {seeds}, {it} was {figure}"
    if summary.verdict(name, baseline) != "faster" or (has_goal and 2 * arm.misses >= len(arm.runs)):
        return Verdict("not-faster", f"{was}, which is not clearly faster. {otherwise}{to_close}")
    if summary.rows[name]["failed"]:
        return Verdict("failed", f"{was}, but some of its runs failed. {otherwise}")
    said = f"On {seeds}, {name} is {figure}" if name == WINNER else f"With mlagents-fast, {name} is {figure}"
    if not evidence.gate:
        unjudged = " Under self-play, evaluation cannot say how well its models play." if has_goal else ""
        return Verdict("recommended", f"{said}.{unjudged}{to_close}")
    result = _through_the_gate(evidence, evidence.gate, name)
    if result.code == "holds":
        return Verdict("recommended", f"{said}, and its models hold up in evaluation.{to_close}")
    if result.code == "below-bar":
        played = f"{number(result.mean)}, where {number(result.bar)} is asked"
        return Verdict("models-below-bar", f"{was}, but its models' return is {played}. {otherwise}")
    why = "too few models were evaluated"
    if not math.isnan(result.bar):
        why = f"their return of {number(result.mean)} may be as low as {number(result.lower_bound)}"
        why += f", where {number(result.bar)} is asked"
    more = f"For more evidence, try {time_option(2 * asked.limit)}, or raise evaluation.episodes."
    return Verdict("models-not-shown", f"{was}, but its models are not shown to hold up: {why}. {otherwise} {more}")


def _through_the_gate(evidence: Evidence, gate: Gate, name: str) -> GateResult:
    """The baseline's models that missed the goal would lower the bar, so they count only if nothing else can set it."""
    baseline = evidence.runs_of(evidence.summary.manifest.baseline)
    if len(baseline) < LEAST_RUNS and gate.goal is None:
        baseline = evidence.runs_of(evidence.summary.manifest.baseline, ("reached", "budget"))
    return gate.judge(evidence.runs_of(name), baseline)


def _speedup_words(summary: Summary, name: str) -> str:
    speedup = summary.speedup(name, summary.manifest.baseline)
    as_fast = f"as fast as {summary.manifest.baseline}"
    if not summary.manifest.goal:
        as_fast += " in steps per second"
    interval = bounds(speedup.low, speedup.high, "×")
    if speedup.value == math.inf:
        return f"{interval} {as_fast}, with 95% confidence"
    return f"{number(speedup.value)}× {as_fast} (95% interval{':' if speedup.is_open else ''} {interval})"
