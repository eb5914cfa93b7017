"""Finds how many players to run, and whether that number follows the cores or the threads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy import optimize

from mlagents_bench.analysis import arms, stats
from mlagents_bench.analysis.arms import Arm

NEAR_BEST = 0.9  # the share of the best rate that defines the knee
AMDAHL_LEVELS = 4  # numbers of players needed to fit its two parameters
USL_LEVELS = 6  # and to fit the three of the universal scalability law
MIN_CORES = 4  # with fewer, the trainer's own process is half of the machine


@dataclass(frozen=True)
class Knee:
    """The fewest players that give 90% of the best rate, and the range of levels that the data allow for it."""

    players: int
    low: int
    high: int | None  # None: the top level, or beyond


@dataclass(frozen=True)
class ScalingLaw:
    """Gunther's universal scalability law; Amdahl's is the case with no crosstalk."""

    code: str  # `amdahl` or `usl`
    single: float  # the rate with one player
    contention: float
    crosstalk: float = 0.0

    def rate(self, players: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
        """Returns the steps per second that the law predicts for each number of players."""
        return self.single * players / (1 + (players - 1) * (self.contention + self.crosstalk * players))


@dataclass(frozen=True)
class ScalingCurve:
    """The runs with each number of players, on one number of cores and threads."""

    cores: int
    threads: int
    levels: dict[int, Arm]  # by number of players


@dataclass(frozen=True)
class CurveFit:
    """The knee of one scaling curve, and the law that was fitted to it if it has enough levels."""

    cores: int
    threads: int
    most_players: int
    knee: Knee
    law: ScalingLaw | None


@dataclass(frozen=True)
class ScalingResult:
    """What a `scaling` study found."""

    fits: list[CurveFit]  # that of the whole machine comes first
    follows: str | None  # a code of `follows`, or None if there are obstacles
    obstacles: list[str]  # codes of `host_obstacles`


def analyse(by_name: Mapping[str, Arm], host: Mapping[str, Any]) -> ScalingResult:
    """Analyses a `scaling` study from the runs of each configuration. `host` is the machine, as a run records it."""
    found = curves(by_name)
    fits = [CurveFit(one.cores, one.threads, max(one.levels), knee(one.levels), fit(one.levels)) for one in found]
    obstacles = host_obstacles(host)
    return ScalingResult(fits, None if obstacles else follows(found), obstacles)


def curves(by_name: Mapping[str, Arm]) -> list[ScalingCurve]:
    """Returns a curve for each number of cores and threads, the largest first. They are never pooled."""
    found: dict[tuple[int, int], dict[int, Arm]] = {}
    for arm in by_name.values():
        if arm.runs:
            run = arm.runs[0]
            found.setdefault((run["cpus"], len(run["cpu_set"].split())), {})[run["envs"]] = arm
    return [ScalingCurve(*size, dict(sorted(found[size].items()))) for size in sorted(found, reverse=True)]


def knee(levels: Mapping[int, Arm]) -> Knee:
    """Finds the knee of a curve, whose `levels` are its runs by number of players."""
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


def fit(levels: Mapping[int, Arm]) -> ScalingLaw | None:
    """Fits a scaling law by least squares on the log rates. Returns None if there are too few levels."""
    if len(levels) < AMDAHL_LEVELS:
        return None
    code, terms = ("usl", 3) if len(levels) >= USL_LEVELS else ("amdahl", 2)
    rates = np.concatenate([arm.numbers("steps_per_second") for arm in levels.values()])
    players = np.concatenate([arm.numbers("envs") for arm in levels.values()])
    start = [float(np.median(rates[players == players.min()])), 0.1, 0.001][:terms]
    best = optimize.least_squares(
        lambda guess: np.log(ScalingLaw(code, *guess).rate(players) / rates), start, bounds=(0, np.inf), x_scale=start
    )
    return ScalingLaw(code, *map(float, best.x))


def host_obstacles(host: Mapping[str, Any]) -> list[str]:
    """Returns a code for each reason why this host cannot tell cores from threads."""
    applies = {
        "virtual-machine": host["virtual"],
        "mixed-cores": host["mixed_cores"],
        "too-few-cores": host["cores"] < MIN_CORES,
        "no-smt": host["threads"] == host["cores"],
    }
    return [code for code in applies if applies[code]]


def follows(found: list[ScalingCurve]) -> str:
    """Returns what the best number of players follows: `cores`, `threads`, `neither` or `unclear`.

    The whole machine's knee must lie at that count, and must clearly fall when those CPUs are taken away.
    """
    whole = found[0]
    knees = {(curve.cores, curve.threads): knee(curve.levels) for curve in found}
    best = knees[whole.cores, whole.threads]
    high = best.high or np.inf
    if high <= whole.cores / 2 or best.low > whole.threads:
        return "neither"
    if best.low > whole.cores and high <= whole.threads:
        candidate = "threads"
        smaller = knees.get((whole.cores, whole.cores))
    elif best.low > whole.cores / 2 and high <= whole.cores:
        candidate = "cores"
        smaller = next((other for (cores, _), other in knees.items() if cores < whole.cores), None)
    else:
        return "unclear"
    # A knee that merely lies at that count, and stays there on fewer CPUs, is the trainer's own limit.
    if smaller and smaller.low >= high:
        return "neither"
    return candidate if smaller and smaller.high and smaller.high < best.low else "unclear"
