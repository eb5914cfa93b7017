"""How many players to run, and whether that follows cores or threads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy import optimize

from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.wording import count

NEAR_BEST = 0.9
AMDAHL_LEVELS, USL_LEVELS = 4, 6  # two more levels than the law has parameters, and three
LEAST_CORES = 4  # with fewer, the trainer's own process is half of the machine


@dataclass(frozen=True)
class Knee:
    """The fewest players that give 90% of the best rate, and the range of levels that the data allow for it."""

    players: int
    low: int
    high: int | None  # None: the top level, or beyond

    def words(self, top: int) -> str:
        span = f"{self.low} to {self.high or top}" if self.low != (self.high or top) else f"{self.low}"
        return f"{count(self.players, 'player')} (range: {span}{'' if self.high else ' or beyond'})"


@dataclass(frozen=True)
class Law:
    """Gunther's universal scalability law; Amdahl's is the case with no crosstalk."""

    name: str
    single: float
    contention: float
    crosstalk: float = 0.0

    def rate(self, players: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
        return self.single * players / (1 + (players - 1) * (self.contention + self.crosstalk * players))


@dataclass(frozen=True)
class Curve:
    cores: int
    threads: int
    levels: dict[int, Arm]

    @property
    def label(self) -> str:
        return f"{count(self.cores, 'core')}, {count(self.threads, 'thread')}"


def curves(by_name: Mapping[str, Arm]) -> list[Curve]:
    """One for each number of cores and threads, the largest first. They are never pooled."""
    found: dict[tuple[int, int], dict[int, Arm]] = {}
    for arm in by_name.values():
        if arm.runs:
            run = arm.runs[0]
            found.setdefault((run["cpus"], len(run["cpu_set"].split())), {})[run["envs"]] = arm
    return [Curve(*size, dict(sorted(found[size].items()))) for size in sorted(found, reverse=True)]


def knee(levels: Mapping[int, Arm]) -> Knee:
    rates = {players: stats.median(arm.known("steps_per_second")).value for players, arm in levels.items()}
    point = min(players for players, rate in rates.items() if rate >= NEAR_BEST * max(rates.values()))
    against = {
        players: [arms.rate_ratio(arm, other) for other in levels.values() if other is not arm]
        for players, arm in levels.items()
    }
    low = min(
        players for players in levels if players == point or not any(r.high < NEAR_BEST for r in against[players])
    )
    clear = [players for players in levels if players >= point and all(r.low > NEAR_BEST for r in against[players])]
    return Knee(point, low, clear[0] if clear and clear[0] < max(levels) else None)


def fit(levels: Mapping[int, Arm]) -> Law | None:
    if len(levels) < AMDAHL_LEVELS:
        return None
    name, terms = ("the universal scalability law", 3) if len(levels) >= USL_LEVELS else ("Amdahl's law", 2)
    rates = np.concatenate([arm.numbers("steps_per_second") for arm in levels.values()])
    players = np.concatenate([arm.numbers("envs") for arm in levels.values()])
    start = [float(np.median(rates[players == players.min()])), 0.1, 0.001][:terms]
    best = optimize.least_squares(
        lambda guess: np.log(Law(name, *guess).rate(players) / rates), start, bounds=(0, np.inf), x_scale=start
    )
    return Law(name, *map(float, best.x))


def withheld(host: Mapping[str, Any]) -> list[str]:
    """Why this host cannot tell cores from threads."""
    reasons = {
        "it is a virtual machine, whose cores need not be what they claim": host["virtual"],
        "its cores are of mixed kinds": host["mixed_cores"],
        f"it has {count(host['cores'], 'core')}, and the question needs {LEAST_CORES}": host["cores"] < LEAST_CORES,
        "it has one thread for each core": host["threads"] == host["cores"],
    }
    return [reason for reason, holds in reasons.items() if holds]


def follows(found: list[Curve]) -> str:
    """`cores`, `threads`, `neither` or `unclear`, from the whole machine's knee and whether it moves with the CPUs."""
    whole, knees = found[0], {(curve.cores, curve.threads): knee(curve.levels) for curve in found}
    best = knees[whole.cores, whole.threads]
    high = best.high or np.inf
    if high <= whole.cores / 2 or best.low > whole.threads:
        return "neither"
    if best.low > whole.cores and high <= whole.threads:
        candidate, smaller = "threads", knees.get((whole.cores, whole.cores))
    elif best.low > whole.cores / 2 and high <= whole.cores:
        candidate, smaller = "cores", next((found for (cores, _), found in knees.items() if cores < whole.cores), None)
    else:
        return "unclear"
    # A knee that merely lies at that count, and stays there on fewer CPUs, is the trainer's own limit.
    if smaller and smaller.low >= high:
        return "neither"
    return candidate if smaller and smaller.high and smaller.high < best.low else "unclear"


VERDICTS = {
    "cores": "The best number of players follows the physical cores, and not the threads.",
    "threads": "The best number of players follows the hardware threads, and not the cores.",
    "neither": "The best number of players follows neither the cores nor the threads.",
    "unclear": "These runs cannot tell whether the best number of players follows cores or threads. Add seeds.",
}


def on_knee(curve: Curve) -> str:
    return f"On {curve.label}, {NEAR_BEST:.0%} of the best rate takes {knee(curve.levels).words(max(curve.levels))}."


def findings(by_name: Mapping[str, Arm], host: Mapping[str, Any]) -> list[str]:
    found = curves(by_name)
    sentences = [on_knee(curve) for curve in found]
    laws = [(curve, law) for curve in found if (law := fit(curve.levels))]
    for curve, law in laws:
        crosstalk = f", crosstalk {law.crosstalk:.2g}" if law.crosstalk else ""
        sentences.append(f"On {curve.label}, a fit to {law.name} gives contention {law.contention:.2g}{crosstalk}.")
    if not laws:
        sentences.append(f"No scaling law is fitted, since that takes {AMDAHL_LEVELS} numbers of players.")
    if reasons := withheld(host):
        return [*sentences, f"This host cannot say whether that follows cores or threads: {'; '.join(reasons)}."]
    return [*sentences, VERDICTS[follows(found)]]
