"""What a learning curve did: whether it rose, levelled off or collapsed, and a goal that it would have met."""

import math
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlagents_bench.collect import crossing
from mlagents_bench.contract import ELO_TAG
from mlagents_bench.store.series import Series

Values = npt.NDArray[np.float64]

LEAST_TO_RISE, LEAST_TO_BE_FLAT = 4, 6  # summaries
LEAST_RISE = 0.05  # of the reward's own size: from -0.945 to -0.93 is no learning, however smooth the curve
LEAST_ELO_RISE = 30  # an ELO wanders by less than this between equals
CLEAR_SCATTERS = 4  # how far one summary must lie from a level, in standard deviations of the summaries
CLEAR_Z, CLEAR_SHARE = 2.5, 0.8  # of a Mann-Whitney test: its statistic, and the share of pairs that are in order
COLLAPSE = 0.4  # the share of its rise that a curve must lose again
NEAR = 0.05  # a goal lies under the level by at most this share of the rise
STILL_RISING = 0.1  # of the rise, gained from the third quarter to the last
LATEST_PLATEAU = 0.75  # of the run. A level that was met later than this has not been seen to hold.


class Goal(NamedTuple):
    """A round number a little under the level that a curve came to, and when the curve came there to stay."""

    reward: float
    step: int
    seconds: float


class CurveShape(NamedTuple):
    kind: Literal["too-short", "flat", "rose", "rising", "plateau", "collapsed"]
    start: float
    end: float  # the level of its last summaries
    best: float  # the level of its peak if it collapsed, and else of its end
    goal: Goal | None = None  # of every curve that has risen


def of(curve: Series) -> CurveShape:
    """`rose` is a clear rise with too much scatter to say whether it goes on."""
    curve = crossing.real(curve)
    values, is_elo = curve.value, ELO_TAG in curve.tag[:1]
    if len(values) < LEAST_TO_RISE:
        first, last = values[[0, -1]] if len(values) else (math.nan, math.nan)
        return CurveShape("too-short", first, last, last)
    if collapsed := _collapsed(curve, is_elo):
        return collapsed
    quarter, tenth = max(2, len(values) // 4), max(3, len(values) // 10)
    for width in (quarter, tenth) if tenth < quarter else (quarter,):  # the shorter finds a run that took off late
        if (start := _start_of_rise(values, width, is_elo)) is not None:
            return _risen(curve, start, width)
    end = float(np.median(values[-quarter:]))
    return CurveShape("flat" if len(values) >= LEAST_TO_BE_FLAT else "too-short", _early_level(values), end, end)


def _scatter(values: Values) -> float:
    """The standard deviation of single summaries about their trend."""
    return float(np.std(np.diff(values))) / math.sqrt(2)


def _wander(values: Values) -> float:
    """Like the scatter, but it also counts slow swings about a straight line, which neighbours do not show."""
    positions = np.arange(len(values)) - (len(values) - 1) / 2
    slope = positions @ values / (positions @ positions)
    return max(_scatter(values), float(np.std(values - slope * positions)))


def _later_half(values: Values) -> Values:
    return values[-max(LEAST_TO_RISE, len(values) // 2) :]


def _early_level(values: Values) -> float:
    width = max(3, len(values) // 20) if len(values) >= 12 else 1
    return float(np.median(values[:width]))


def _is_clearly_above(later: Values, earlier: Values) -> bool:
    """The Mann-Whitney test. It goes by ranks, so it finds a rise whose scatter grows with the reward."""
    ordered, pairs = np.sort(earlier), len(later) * len(earlier)
    in_order = sum(np.searchsorted(ordered, later, side).sum() for side in ("left", "right")) / (2 * pairs)
    deviation = math.sqrt((len(later) + len(earlier) + 1) / (12 * pairs))
    return bool(in_order >= CLEAR_SHARE and in_order - 0.5 > CLEAR_Z * deviation)


def _start_of_rise(values: Values, width: int, is_elo: bool) -> float | None:
    """The level that the curve started from, if its last `width` summaries lie clearly and notably above that.

    A quick learner has only its first summaries to show for where it started. The very first can be far off, since it
    holds only the episodes that ended soonest.
    """
    level, early, first_third = float(np.median(values[-width:])), _early_level(values), values[: len(values) // 3]
    lowest_at_first = float(values[: 3 if len(values) >= 12 else 1].min())
    if level - lowest_at_first > CLEAR_SCATTERS * _wander(_later_half(values)):
        start = min(lowest_at_first, early)
    elif _is_clearly_above(values[-width:], first_third) and level - early > 2 * np.std(first_third):
        start = early
    else:
        return None
    least = LEAST_RISE * max(abs(start), abs(level))
    if is_elo:  # it starts at 1,200, which is no measure of its scale
        least = min(least, LEAST_ELO_RISE)
    return start if level - start > least else None


def _risen(curve: Series, start: float, width: int) -> CurveShape:
    values = curve.value
    last, before = values[-width:], values[-2 * width : -width]
    level = float(np.median(last))
    goal, rise = _goal(curve, start, level, _scatter(last)), level - start
    gained = level - float(np.median(before))
    is_steady_gain = gained > level - goal.reward and _is_clearly_above(last, before)
    if gained > STILL_RISING * rise or is_steady_gain:
        return CurveShape("rising", start, level, level, goal)
    came_early = np.searchsorted(np.sort(curve.step), goal.step) < LATEST_PLATEAU * len(values)
    is_settled = came_early and CLEAR_SCATTERS * _scatter(last) / math.sqrt(width) < rise / 2
    return CurveShape("plateau" if is_settled else "rose", start, level, level, goal)


def _collapsed(curve: Series, is_elo: bool) -> CurveShape | None:
    """A curve that rose to a peak which it held for a while, and ended far below that."""
    values, width = curve.value, max(3, len(curve.value) // 10)
    if len(values) < 3 * width:
        return None
    smooth = pd.Series(values).rolling(width).median().to_numpy()
    past_peak = int(np.nanargmax(smooth)) + 1
    if not LEAST_TO_RISE <= past_peak <= len(values) - width // 2 - 1:
        return None
    if (start := _start_of_rise(values[:past_peak], width, is_elo)) is None:
        return None
    start, peak, end = min(start, _early_level(values)), float(smooth[past_peak - 1]), float(smooth[-1])
    # The highest of many windows has had luck, so the fall must also be large against the noise on both sides of it.
    before, after = _wander(_later_half(values[:past_peak])), _scatter(values[past_peak - width :]) / math.sqrt(width)
    if peak - end <= max(COLLAPSE * (peak - start), CLEAR_SCATTERS * max(before / 2, after)):
        return None
    until_peak = curve.where(np.arange(len(values)) < past_peak)
    goal = _goal(until_peak, start, peak, _scatter(until_peak.value[-width:]))
    return CurveShape("collapsed", start, end, peak, goal)


def _goal(curve: Series, start: float, level: float, scatter: float) -> Goal:
    """Where most of the rise came at once, a share of it is too wide a margin, and the level's own size sets it."""
    rise = level - start
    margin = float(np.clip(max(2 * scatter, NEAR * abs(level)), NEAR * rise / 10, NEAR * rise))
    reward = round(level - margin, -math.floor(math.log10(margin * 1.001)))
    # One lucky summary is no arrival: the median of those from there on must stay near the goal.
    ahead = pd.Series(curve.value[::-1]).rolling(max(5, len(curve.value) // 20), 1).median().to_numpy()[::-1]
    met = crossing.crossing(curve.where(ahead >= reward - margin), reward) or crossing.crossing(curve, reward)
    step, seconds = met or (int(curve.step[-1]), float(curve.seconds[-1]))
    return Goal(reward, step, seconds)
