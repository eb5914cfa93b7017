"""The settings outside the algorithm, by their rate in short runs. The timers say which to try first.

Only a rate over whole update cycles counts (`Result.steady_rate`), so a run that turns out too short is made longer.
"""

import math
import statistics
from functools import partial
from typing import Any

from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.tuning.log import Ask, Entry, Log, seed
from mlagents_bench.tuning.space import Changes, Space

SEEDS = [seed(900 + number) for number in range(5)]  # no race comes this far
GAIN = 1.05  # less than this is within one run's noise
# With a goal, a rate must pay for what it does to learning: more agents make each update's data older and more alike.
GAIN_WITH_A_GOAL = 1.1
COST_OF_AGENTS = 0.2  # a power: four times the agents must give 1.32 times the rate
LEAST_SHARE = 0.05
SHORTLIST = 3
ENVIRONMENT, INFERENCE, UPDATE = "environment_seconds", "inference_seconds", "update_seconds"
SAVES = {  # the parts of a run's time that each can shorten, and with equal parts the likeliest first
    "graphics": (ENVIRONMENT,),
    "areas": (ENVIRONMENT, INFERENCE),
    "envs": (ENVIRONMENT,),
    "torch_threads": (UPDATE,),
    "threaded": (UPDATE,),
}
STRIDE = {"areas": 2}


def promise(factor: str, entry: Entry, space: Space) -> float:
    """The share of the run's time that the factor bears on."""
    shares = entry.result.shares
    if factor in space.asked or not shares:
        return 1.0
    return sum(shares[part] for part in SAVES[factor]) + (factor == "graphics")  # it costs nothing else


def _pays(entry: Entry, over: Entry, log: Log, space: Space) -> bool:
    def agents(one: Entry) -> float:
        return math.prod((space.base | one.changes).get(factor, 1) for factor in ("areas", "envs"))

    needed = max(GAIN_WITH_A_GOAL, (agents(entry) / agents(over)) ** COST_OF_AGENTS)
    return bool(entry.result.rate >= (GAIN if log.arena.goal is None else needed) * over.result.rate)


def measure(log: Log, ask: Ask, until: float) -> Entry | None:
    """Runs it for `ask.cap` seconds, and again for longer while it ends with too few update cycles.

    None if it has no rate by `until` on the search's clock, or if it fails or the study's goal or budget ends it first.
    """
    entry, seconds = log.find(ask.changes, ask.seed), ask.cap
    while entry is None or (entry.result.outcome == "stopped" and not entry.result.steady_rate):
        if entry:  # the warm-up is one more cycle
            seconds = max(seconds, entry.result.seconds) * max(2, (LEAST_CYCLES + 1) / (entry.result.cycles + 1))
        if log.spent + seconds + log.overhead > until:
            return None
        if entry:
            log.forget(entry)
        (entry,) = log.train([ask._replace(cap=seconds)])
    return entry if entry.result.steady_rate else None


def seconds_for_a_rate(log: Log, changes: Changes, least: float) -> float:
    """How long a run of that candidate should be, by its runs so far: enough cycles, the warm-up, and two to spare."""
    needed = []
    for result in (entry.result for entry in log.of(changes) if entry.result.steady_rate):
        stepping = min(result.seconds, result.steps / result.rate)  # the rest is start-up, which every run has
        share = min(1, (LEAST_CYCLES + 3) / (result.cycles + 1))
        needed.append(result.seconds - stepping + share * stepping)
    return max(least, min(needed, default=least))


def shortlist(log: Log, space: Space, seconds: float, until: float) -> list[Changes]:
    """Moves one factor at a time while the rate rises (coordinate ascent). Returns the best few, the very best first.

    With a goal those are the last moves that paid: the highest rates belong to near twins, which learn alike.
    """
    best, left = measure(log, Ask({}, SEEDS[0], seconds), until), list(space.outside)
    if best is None:
        return []
    moves: list[Entry] = []
    while left:
        factor = max(left, key=partial(promise, entry=best, space=space))
        left.remove(factor)
        if promise(factor, best, space) < LEAST_SHARE:
            continue
        start = best
        for path in _paths(factor, space):
            for level in path:
                changes = space.changes(start.changes | {factor: level})
                entry = measure(log, Ask(changes, SEEDS[0], seconds_for_a_rate(log, best.changes, seconds)), until)
                if not entry or not _pays(entry, best, log, space):
                    break
                best = entry
                moves.append(entry)
            if best is not start and factor not in space.asked:
                break
    if log.arena.goal is not None:
        return [entry.changes for entry in reversed(moves[-SHORTLIST:])]
    entries = [entry for entry in log.entries if entry.seed == SEEDS[0] and entry.changes and entry.result.steady_rate]
    entries.sort(key=lambda entry: (entry is not best, -entry.result.rate))
    return [entry.changes for entry in entries[:SHORTLIST]]


def _paths(factor: str, space: Space) -> list[list[Any]]:
    """The levels to walk through: up from the baseline's, then down. Each level that the user listed is tried."""
    levels = space.outside[factor]
    if factor in space.asked:
        return [[level] for level in levels]
    at, stride = levels.index(space.base[factor]), STRIDE.get(factor, 1)
    return [levels[at::stride][1:], levels[at::-stride][1:]]


def unmeasured(log: Log, space: Space, start: Changes) -> list[Changes]:
    """`start` with each level that the user listed and that has no rate, the highest level first."""
    measured = [space.base | entry.changes for entry in log.entries if entry.result.steady_rate]
    return [
        space.changes(start | {factor: level})
        for factor in space.asked
        for level in reversed(space.outside.get(factor, []))
        if level != space.base[factor] and all(levels[factor] != level for levels in measured)
    ]


def with_accelerator(changes: Changes) -> Changes:
    return dict(sorted((changes | {"accelerate": True}).items()))


def accelerator_gain(log: Log, changes: Changes, seconds: float, until: float) -> float | None:
    """mlagents-fast's rate over the stock trainer's with those settings: 0 if it fails, and None if it is unknown."""
    seconds = seconds_for_a_rate(log, changes, seconds)
    fast = measure(log, Ask(with_accelerator(changes), SEEDS[-1], seconds), until)
    if any(entry.result.outcome == "failed" for entry in log.of(with_accelerator(changes))):
        return 0.0
    stock = fast and measure(log, Ask(changes, SEEDS[-1], seconds), until)
    return fast.result.rate / stock.result.rate if fast and stock else None


def _median_rate(log: Log, changes: Changes) -> float:
    rates = [entry.result.rate for entry in log.of(changes) if entry.seed in SEEDS and entry.result.steady_rate]
    return statistics.median(rates or [0])


def fastest(log: Log, candidates: list[Changes], seconds: float, until: float) -> Changes:
    """With no goal: more blocks of short runs, the baseline's among them, since one run each is mostly luck."""
    field = [{}, *candidates]
    for number, one in enumerate(SEEDS[1:] if candidates else (), 1):
        asks = [Ask(changes, one, seconds_for_a_rate(log, changes, seconds)) for changes in field]
        if not log.find({}, one) and log.spent + sum(ask.cap + log.overhead for ask in asks) > until:
            break
        turn = number % len(asks)
        log.train([*asks[turn:], *asks[:turn]])
    best = max(field, key=lambda changes: _median_rate(log, changes))
    return best if _median_rate(log, best) >= GAIN * _median_rate(log, {}) else {}
