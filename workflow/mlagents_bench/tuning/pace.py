"""The settings outside the algorithm, by their rate in short runs. The timers say which to try first."""

import math
import statistics
from typing import Any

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


def shortlist(log: Log, space: Space, seconds: float, until: float) -> list[Changes]:
    """Moves one factor at a time while the rate rises. Returns the best few, the very best first.

    With a goal those are the last moves that paid: the highest rates belong to near twins, which learn alike.
    """

    def tried(levels: dict[str, Any]) -> Entry | None:
        changes = space.changes(levels)
        if not log.find(changes, SEEDS[0]) and log.spent + seconds + log.overhead > until:
            return None
        return log.train([Ask(changes, SEEDS[0], seconds)])[0]

    (best,), left = log.train([Ask({}, SEEDS[0], seconds)]), list(space.outside)
    moves: list[Entry] = []
    while left:
        left.remove(factor := max(left, key=lambda factor: promise(factor, best, space)))
        if promise(factor, best, space) < LEAST_SHARE:
            continue
        levels, start, stride = space.outside[factor], best, STRIDE.get(factor, 1)
        at = levels.index(space.base[factor])
        ways = [levels[at::stride][1:], levels[at::-stride][1:]]
        for way in [[level] for level in levels] if factor in space.asked else ways:
            for level in way if best is start or factor in space.asked else ():
                entry = tried(start.changes | {factor: level})
                if not entry or not _pays(entry, best, log, space):
                    break
                moves.append(best := entry)
    if log.arena.goal is not None:
        return [entry.changes for entry in reversed(moves[-SHORTLIST:])]
    entries = [entry for entry in log.entries if entry.seed == SEEDS[0] and entry.changes and entry.result.rate]
    entries.sort(key=lambda entry: (entry is not best, -entry.result.rate))
    return [entry.changes for entry in entries[:SHORTLIST]]


def accelerated(log: Log, changes: Changes, seconds: float) -> Changes | None:
    """Those with mlagents-fast, unless the game is all the cost. It learns the same, so its rate settles that."""
    fast = dict(sorted((changes | {"accelerate": True}).items()))
    stock, ours = (entry.result.rate for entry in log.train([Ask(one, SEEDS[-1], seconds) for one in (changes, fast)]))
    return fast if ours and ours >= GAIN * stock else None


def median_rate(log: Log, changes: Changes) -> float:
    return statistics.median(entry.result.rate for entry in log.of(changes) if entry.seed in SEEDS)


def fastest(log: Log, candidates: list[Changes], seconds: float, until: float) -> Changes:
    """With no goal: more blocks of short runs, the baseline's among them, since one run each is mostly luck."""
    field = [{}, *candidates]
    for number, one in enumerate(SEEDS[1:] if candidates else (), 1):
        if not log.find({}, one) and log.spent + len(field) * (seconds + log.overhead) > until:
            break
        turn = number % len(field)
        log.train([Ask(changes, one, seconds) for changes in (*field[turn:], *field[:turn])])
    best = max(field, key=lambda changes: median_rate(log, changes))
    return best if median_rate(log, best) >= GAIN * median_rate(log, {}) else {}
