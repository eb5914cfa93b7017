"""Formats numbers, lists and commands in the same way for the terminal and the report."""

import math
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG

OPPONENTS = {
    "random": "a random opponent",
    "untrained": "an untrained model",
    "model": "the model that the study names",
}


def duration(seconds: float) -> str:
    """Returns a rough duration, such as `45 s`, `13 min` or `2.5 h`."""
    if seconds < 3 * 60:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h" if seconds < 10 * 86400 else f"{seconds / 86400:,.0f} days"


def span(seconds: float) -> str:
    """Returns a measured time: in seconds, as a trainer's log has it, or from two hours on as a `duration`."""
    return f"{number(seconds)} s" if seconds < 2 * 3600 else duration(seconds)


def tag_words(tag: str) -> str:
    """Returns the everyday name of a TensorBoard tag, such as `mean reward`."""
    return {REWARD_TAG: "mean reward", GROUP_TAG: "group reward", ELO_TAG: "ELO"}.get(tag, tag)


def time_option(seconds: float) -> str:
    """Returns `tune`'s option for at least so many seconds, such as `--time 30m`."""
    return f"--time {math.ceil(seconds / 60)}m" if seconds < 3 * 3600 else f"--time {math.ceil(seconds / 3600)}h"


def number(value: float | None, unit: str = "") -> str:
    """Returns a number to about three significant figures. An unknown one is a dash."""
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    if value == 0 or abs(value) >= 100:
        return f"{value:,.0f}{unit}"
    if abs(value) >= 10:
        return f"{value:.1f}{unit}"
    return f"{value:.2f}{unit}" if abs(value) >= 0.1 else f"{value:.2g}{unit}"


def reward_text(value: float, digits: int = 4) -> str:
    """Returns a reward to so many significant figures, or to all of its whole digits if it has more."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:,.{digits}g}"


def interval(low: float | None, high: float | None) -> str:
    """Returns `low to high`, or nothing if there is no interval."""
    return "" if low is None or high is None or math.isnan(low) else f"{number(low)} to {number(high)}"


def bounds(low: float | None, high: float | None, unit: str = "") -> str:
    """Like `interval`, but an open one reads `at least 5.40`. For a ratio, a lower end of 0 is open too."""
    if high == math.inf and low != math.inf:
        return f"at least {number(low, unit)}" if low else "no bounds"
    return f"at most {number(high, unit)}" if low == 0 and unit == "×" else interval(low, high)


def estimate(value: float | None, low: float | None, high: float | None, unit: str = "") -> str:
    """Returns a value with its interval, such as `2.39 (2.31 to 2.46)`."""
    if value == math.inf and unit == "×" and low and low < math.inf:
        return bounds(low, high, unit)
    return f"{number(value, unit)} ({bounds(low, high, unit)})" if interval(low, high) else number(value, unit)


def count(amount: int, noun: str) -> str:
    """Returns an amount with its noun, such as `1 run` or `6 runs`."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: list[str], most: int = 6, last: str = "and") -> str:
    """Returns `a, b and c`. Beyond `most` names it ends with how many more there are."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    if len(shown) < 2:
        return "".join(shown)
    if any("," in name for name in shown):  # as the names that a matrix makes have
        return f"{'; '.join(shown[:-1])}; {last} {shown[-1]}"
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"


def at_most(lines: list[str], most: int, where: str) -> list[str]:
    """Cuts a list of lines down to `most`. The last line then says that `where` has the rest."""
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"{where} has {len(lines) - most + 1:,} more of these."]


def requirement(require: dict[str, Any]) -> str:
    """Returns a study's `require` in words, such as `195 within 200 episodes`."""
    parts = []
    if "reward" in require:
        limits = [f"{require[unit]:,.10g} {unit}" for unit in ("episodes", "steps", "seconds") if unit in require]
        parts.append(f"{require['reward']:g} within {' and '.join(limits)}")
    if "win_rate" in require:
        parts.append(f"a win rate of {require['win_rate']:g}")
    return ", and ".join(parts)


def evaluation_episodes(evaluation: dict[str, Any]) -> str:
    """Returns what each model plays in a study's evaluation, such as `20 games against a random opponent`."""
    if "opponent" not in evaluation:
        return count(evaluation["episodes"], "episode")
    return f"{count(evaluation['episodes'], 'game')} against {OPPONENTS[evaluation['opponent']]}"


@dataclass(frozen=True)
class ResultsPath:
    """A path in a command that starts at the results folder. Each output spells it from its own reader's place."""

    path: str


CommandWords = list[str | ResultsPath]


def command_line(command: CommandWords, results: Path) -> str:
    """Returns a command as it is typed. `results` is the path to the results folder from where it will be typed."""
    words = []
    for word in command:
        if isinstance(word, ResultsPath):
            word = Path(os.path.normpath(results / word.path)).as_posix()
            word = re.sub("^-", "./-", word)  # or it would be read as an option
        words.append(_quoted(word))
    return " ".join(words)


def _quoted(word: str) -> str:
    """Prefers double quotes, which mean the same in bash, PowerShell and cmd unless a character acts inside them."""
    if shlex.quote(word) == word or re.search(r'["$`!\n“”„]|\\(\\|$)', word):
        return shlex.quote(word)
    return f'"{word}"'
