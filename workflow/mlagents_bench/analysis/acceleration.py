"""What mlagents-fast gained, wherever a study has the same settings with both trainers."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from mlagents_bench import files
from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import Settings
from mlagents_bench.wording import estimate, number

BEYOND = ("self_play", "behavioral_cloning", "network_settings.memory", "reward_signals.")


class Pair(NamedTuple):
    """Two configurations that differ in the trainer alone."""

    stock: str
    fast: str
    gain: stats.Estimate
    stock_rate: float
    fast_rate: float
    ceiling: float  # NaN unless it was measured
    memory: tuple[float, float]  # stock's first

    @property
    def share(self) -> float:
        return self.fast_rate / self.ceiling if self.ceiling else math.nan


def pairs(summary: Summary) -> list[Pair]:
    """Of those that have finished runs."""
    if not (accelerated := summary.manifest.accelerated):
        return []
    trained = [one for one in summary.manifest.configurations if summary.arms[one.name].runs]
    settings = {one.name: files.digest([one.factors | {"accelerate": None}, one.trainer]) for one in trained}
    stock = {alike: name for name, alike in reversed(settings.items()) if name not in accelerated}
    return [_pair(summary, stock[settings[name]], name) for name in accelerated if settings.get(name) in stock]


def _pair(summary: Summary, stock: str, fast: str) -> Pair:
    theirs, ours = summary.rows[stock], summary.rows[fast]
    gain = arms.rate_ratio(summary.arms[fast], summary.arms[stock])
    ceiling = stats.median(summary.arms[fast].known("ceiling_steps_per_second")).value
    memory = theirs["peak_memory_mb"], ours["peak_memory_mb"]
    return Pair(stock, fast, gain, theirs["steps_per_second"], ours["steps_per_second"], ceiling, memory)


def is_all_pairs(summary: Summary) -> bool:
    """Whether it is a study of the two trainers on several workloads, which it would be idle to rank."""
    every = [] if summary.manifest.goal else pairs(summary)
    in_pairs = {name for pair in every for name in (pair.stock, pair.fast)}
    return len(every) > 1 and in_pairs == summary.rows.keys() and all(pair.gain.value > 0 for pair in every)


def mean_gain(every: list[Pair]) -> float:
    return statistics.geometric_mean(pair.gain.value for pair in every)


def of_what(every: list[Pair]) -> str:
    return f"as many steps a second as the stock trainer, in the geometric mean of {len(every)} workloads"


def spread(every: list[Pair]) -> str:
    least, *_, most = sorted(every, key=lambda pair: pair.gain.value)
    return f"from {estimate(*least.gain, '×')} in {least.stock} to {estimate(*most.gain, '×')} in {most.stock}"


def answer(summary: Summary) -> str:
    every = pairs(summary)
    return f"mlagents-fast takes {number(mean_gain(every))}× {of_what(every)}: {spread(every)}."


def table(summary: Summary) -> list[list[str]]:
    header = [
        "Workload",
        "Stock steps/s",
        "mlagents-fast",
        "Gain (95%)",
        "Ceiling",
        "Share of it",
        "MB, stock and fast",
    ]
    rows = [
        [
            *(pair.stock, number(pair.stock_rate), number(pair.fast_rate), estimate(*pair.gain, "×")),
            *(number(pair.ceiling), number(100 * pair.share, "%"), " and ".join(map(number, pair.memory))),
        ]
        for pair in pairs(summary)
    ]
    return [header, *rows]


def _keys(settings: Settings, above: str = "") -> Iterator[str]:
    """Of all that is set. An empty mapping turns a part on, with its defaults."""
    for key, value in settings.items():
        yield from [f"{above}{key}"] * (value is not None)
        yield from _keys(value, f"{above}{key}.") if isinstance(value, dict) else ()


def is_covered(settings: Settings) -> bool:
    """By its fast path. mlagents_fast/factory.py has the rule, and a test holds the two together."""
    uses = (key for key in _keys(settings) if key.startswith(BEYOND) and not key.startswith("reward_signals.extrinsic"))
    return settings.get("trainer_type", "ppo") in ("ppo", "sac") and not any(uses)


def notes(summary: Summary) -> Iterator[str]:
    every, tabled = pairs(summary), is_all_pairs(summary)
    for pair in () if tabled else every:
        share = f" That is {pair.share:.0%} of the ceiling." * (pair.ceiling > 0)
        yield (
            f"With mlagents-fast, {pair.stock} takes {estimate(*pair.gain, '×')} as many steps a second ({pair.fast}), "
            f"in {number(pair.memory[1])} MB against {number(pair.memory[0])}.{share}"
        )
    if len(every) > 1 and not tabled and all(pair.gain.value > 0 for pair in every):
        yield f"The geometric mean of those {len(every)} gains is {number(mean_gain(every))}×."
    if any(pair.ceiling > 0 for pair in every):
        yield "The ceiling is the rate of the same players with a trainer that answers at once, and learns nothing."
