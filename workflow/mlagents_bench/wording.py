"""Numbers as the terminal and the report write them."""

import math
from typing import Any

from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG

ENGINE_NOTE = (
    "These runs used the built-in player, which is not Unity. They measure the real trainer, "
    "and say nothing of what Unity's Editor or renderer costs."
)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def span(seconds: float) -> str:
    """As a log has it, until that is hard to read."""
    return f"{number(seconds)} s" if seconds < 2 * 3600 else duration(seconds)


def tag_words(tag: str) -> str:
    return {REWARD_TAG: "mean reward", GROUP_TAG: "group reward", ELO_TAG: "ELO"}.get(tag, tag)


def time_option(seconds: float) -> str:
    return f"--time {math.ceil(seconds / 60)}m" if seconds < 3 * 3600 else f"--time {math.ceil(seconds / 3600)}h"


def number(value: float | None, unit: str = "") -> str:
    """About three significant figures."""
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    digits = 0 if abs(value) >= 100 or value == 0 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{digits}f}{unit}" if abs(value) >= 0.1 or value == 0 else f"{value:.2g}{unit}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None or math.isnan(low) else f"{number(low)} to {number(high)}"


def bounds(low: float | None, high: float | None, unit: str = "") -> str:
    """An interval, which may be open: at infinity, or for a ratio at 0."""
    if high == math.inf and low != math.inf:
        return f"at least {number(low, unit)}" if low else "no bounds"
    return f"at most {number(high, unit)}" if low == 0 and unit == "×" else interval(low, high)


def estimate(value: float | None, low: float | None, high: float | None, unit: str = "") -> str:
    if value == math.inf and unit == "×" and low and low < math.inf:
        return bounds(low, high, unit)
    return f"{number(value, unit)} ({bounds(low, high, unit)})" if interval(low, high) else number(value, unit)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: list[str], most: int = 6) -> str:
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    comma, last = ("; ", "; and ") if any("," in name for name in shown) else (", ", " and ")  # as a matrix's names do
    return last.join(filter(None, [comma.join(shown[:-1]), *shown[-1:]]))


def requirement(require: dict[str, Any]) -> str:
    limits = [f"{require[unit]:,.10g} {unit}" for unit in ("episodes", "steps", "seconds") if unit in require]
    return f"{require['reward']:g} within {' and '.join(limits)}"
