"""The verdict of `compare --fail-below`, in words."""

import math
from collections.abc import Iterator

from mlagents_bench.analysis import comparison
from mlagents_bench.analysis.ci_gate import FAILING, NOT_COMPARABLE, Check, CiGate
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.wording import count, estimate, listing, number

HALF_SPEED = 0.5  # a gate that would let this pass gets a warning
REACH = "{b.reached} of {b.runs} runs {did} in B, and {a.reached} of {a.runs} in A"
SPEED = "B is {speedup} as fast as A in {measure}"
# What follows a configuration's name, for each code of analysis/ci_gate.py.
SENTENCES = {
    "passed": f"passes: {SPEED}. With this spread, it would fail under about {{fails_at}}{{or_by_rate}}.",
    "too-few-runs": f"has too few runs to fail for being slower: {SPEED}, with no interval.",
    "may-have-stopped": f"may have stopped reaching the goal, but the runs are too few to fail it: {REACH}. Add seeds.",
    "neither-reached": "passes, but no run reached the goal on either side. The gate cannot see whether it learns.",
    "crashed": "fails: every run of B crashed. B's runs.csv has the reasons.",
    "stopped-reaching": f"fails: it has stopped reaching the goal. {REACH}.",
    "reaches-less-often": f"fails: {REACH}.",
    "slower": f"fails: {SPEED}, which is clearly under {{fail_below}}.",
    "slower-rate": "fails: B takes {rate} as many steps a second as A, which is clearly under {fail_below}, "
    "and it does not need clearly fewer steps.",
    "incomplete": "cannot be judged: a side has no finished run of it.",
    "other-goal": "cannot be judged: the goals differ.",
    "other-platform": "cannot be judged: the host, the runtime or the engine differs.",
    "smaller-budget": "cannot be judged: B's smaller budget ended runs before A's had reached the goal.",
    "only-in-a": "is only in A, and is not judged.",
    "only-in-b": "is only in B, and is not judged.",
    "cannot-run": "cannot run or be ranked on both sides, and is not judged.",
    "no-baseline": "passes unmeasured: every run of A crashed.",
}
FIXES = {
    "incomplete": "run the study to its end on both sides",
    "other-goal": "give both sides the same goal",
    "other-platform": "train both sides on one machine, in the same runtime and engine",
    "smaller-budget": "give both sides the same budget",
}
NOTHING_SHARED = "give both sides a configuration of the same name that can run"


def check_lines(a: Summary, b: Summary, checks: dict[str, Check], fail_below: float) -> Iterator[str]:
    """Yields the verdict on each configuration of one pair of studies."""
    for name, check in checks.items():
        reaches = {label: comparison.reach(side, name) for label, side in (("a", a), ("b", b)) if name in side.rows}
        sentence = SENTENCES[check.code].format(
            **reaches,
            did="reached the goal" if a.manifest.goal else "finished",
            measure="time to the goal" if a.manifest.goal else "steps per second",
            speedup=estimate(*check.speedup, "×"),
            rate=estimate(*check.rate_ratio, "×"),
            fails_at=number(check.fails_at, "×"),
            or_by_rate=f", or {number(check.rate_fails_at, '×')} in rate" if check.rate_fails_at > 0 else "",
            fail_below=f"{fail_below:g}×",
        )
        if check.p_value > comparison.SIGNIFICANCE:
            sentence += " So few runs cannot rule out chance."
        yield f"{name} {sentence}"


def headline(gate: CiGate) -> str:
    """Returns the verdict on the whole comparison."""
    if gate.status == "failed":
        return f"The gate fails for {count(sum(code in FAILING for code in gate.codes), 'configuration')}."
    if gate.status == "not-comparable":
        return "The gate cannot judge these results."
    return (
        f"The gate passes: B has not clearly stopped reaching a goal, nor fallen under {gate.fail_below:g}× A's speed."
    )


def fix(gate: CiGate) -> str:
    """Returns what to do about results that the gate cannot judge."""
    fixes = [FIXES[code] for code in NOT_COMPARABLE if code in gate.codes]
    return f"{'; '.join(fixes) or NOTHING_SHARED}."


def _is_blunt(check: Check) -> bool:
    return check.code == "passed" and check.fails_at < HALF_SPEED and not check.rate_fails_at >= HALF_SPEED


def cautions(gate: CiGate) -> Iterator[str]:
    """Yields how far the verdict can be trusted."""
    checks = [(name, check) for study in gate.checks for name, check in study.items()]
    if single := [name for name, check in checks if check.code == "too-few-runs"]:
        yield (
            f"Warning: with a single run on a side, no slowdown can ever fail {listing(single)}. "
            "Use three seeds or more."
        )
    if blunt := [name for name, check in checks if _is_blunt(check)]:
        yield f"Warning: {listing(blunt)} would not fail even at half the speed: the runs are too few or too noisy."
    if sum(not math.isnan(check.speedup.low) for _, check in checks) > 1:
        yield f"The gate's intervals are at {100 * gate.confidence:.4g}%, so that all of them hold together at 95%."
