"""Reads one behavior's scalars, with seconds of training time, from event files, a CSV or a console log."""

import io
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from mlagents_bench.collect import events
from mlagents_bench.collect.schema import NO_SCALARS, Series, joined
from mlagents_bench.store import REWARD_TAG

MOST_TEXT_BYTES = 200 * 2**20
HEADER_LINES = 20
# A table's kind shows in a column of its own. Each has its column of steps, and of seconds.
TABLES = {
    "Episode #": ("Total steps", "Wall-Clock Time"),  # Coach
    "time/total_timesteps": ("time/total_timesteps", "time/time_elapsed"),  # Stable-Baselines3
    REWARD_TAG: ("Steps", ""),  # ML-Agents before 0.19
}
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan)"
STEP_LINE = re.compile(r"(?:\[INFO\]|INFO[: ]\S+|mlagents\.\S+) +(?:[^:\n]+: )?([^:\n]+?)[.:] Step: (\d+)\.(.*)")
ELAPSED = re.compile(rf"Time Elapsed: {NUMBER} s")
LOGGED = {
    REWARD_TAG: re.compile(rf"Mean Reward: {NUMBER}"),
    "Environment/Group Cumulative Reward": re.compile(rf"Mean Group Reward: {NUMBER}"),
    "Self-play/ELO": re.compile(rf"ELO: {NUMBER}"),
}


@dataclass
class Record:
    parts: list[Series]  # each written by one process without a break
    from_events: bool = False
    warnings: list[str] = field(default_factory=list)
    damage: str | None = None
    began: float | None = None  # wall times
    ended: float | None = None

    def __post_init__(self) -> None:
        self.scalars = joined(self.parts)


def event_files(paths: list[Path]) -> Record:
    """The clock runs while some file is being written, and stands still in the gaps."""
    read = [events.read(path, f"{path.parent.name}/{path.name}") for path in paths]
    started = sorted(((file.start, file) for file in read if file.start is not None), key=lambda pair: pair[0])
    parts, idle, end = [], 0.0, 0.0
    for start, file in started:
        idle += max(0.0, start - end)
        end = max(end, file.scalars.seconds.max(initial=start))
        parts.append(file.scalars._replace(seconds=file.scalars.seconds - idle))
    warnings = [file.problem for file in read if file.problem and not file.damaged]
    damage = next((file.problem for file in read if file.damaged), None)
    return Record(parts, True, warnings, damage, started[0][0] if started else None, end or None)


def _text(path: Path, most: int = MOST_TEXT_BYTES) -> str:
    with path.open("rb") as file:
        return str(charset_normalizer.from_bytes(file.read(most)).best() or "")


def _too_large(path: Path) -> Record | None:
    damage = f"{path.name} is larger than the limit of {MOST_TEXT_BYTES:,} bytes"
    return Record([], damage=damage) if path.stat().st_size > MOST_TEXT_BYTES else None


def table(path: Path) -> Record | None:
    """None if the file is no table of a trainer that we know."""
    text = "" if _too_large(path) else _text(path)
    top = text.split("\n", HEADER_LINES)[:HEADER_LINES]  # a spreadsheet's user may have put a title above the header
    headers = ((line, kind) for line in top for kind, (step, _) in TABLES.items() if kind in line and step in line)
    header, kind = next(headers, ("", ""))
    if not kind:
        return None
    text = text[text.index(header) :]
    step, seconds = TABLES[kind]
    try:
        cells = pd.read_csv(io.StringIO(text), sep=max(",;\t", key=header.count), dtype=str).dropna(how="all")
    except pd.errors.ParserError as error:
        return Record([], damage=f"{path.name} is damaged: {str(error).strip()}")
    cells = cells.rename(columns=str.strip)
    if step not in cells:
        return None
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    unread = (cells.notna() & numbers.isna()).loc[:, numbers.notna().any() | cells.columns.isin([step, kind])]
    if unread.any(axis=None):
        row, column = np.argwhere(unread.to_numpy())[0]
        name = unread.columns[column]
        cause = f"{cells[name].iloc[row]!r} in row {row + 1} of {name} is no number with a decimal point"
        return Record([], damage=f"{path.name} is damaged: {cause}")
    numbers = numbers[np.isfinite(numbers[step])].assign(**({} if seconds in numbers else {seconds: np.nan}))
    long = numbers.melt([step, seconds], var_name="tag", value_name=" value", ignore_index=False)
    long = long.dropna(subset=" value").sort_index(kind="stable")
    columns = (long[step].to_numpy(np.int64), long[seconds].to_numpy(), long[" value"].to_numpy())
    return Record([Series(long["tag"].tolist(), *columns)])


def console_log(path: Path) -> dict[str, Record]:
    """Each behavior's summaries. Time Elapsed starts over when the trainer does, so such parts are laid end to end."""
    if refused := _too_large(path):
        return {"": refused} if STEP_LINE.search(_text(path, 2**20)) else {}
    lines: dict[str, list[tuple[int, float, str]]] = defaultdict(list)
    for line in _text(path).splitlines():
        if "Step: " in line and (match := STEP_LINE.search(line[:1000])):
            elapsed = ELAPSED.search(match[3])
            lines[match[1].strip()].append((int(match[2]), float(elapsed[1]) if elapsed else np.nan, match[3]))
    return {behavior: Record(_log_parts(found)) for behavior, found in lines.items()}


def _log_parts(lines: list[tuple[int, float, str]]) -> list[Series]:
    restarts = [n for n, (old, new) in enumerate(itertools.pairwise(lines), 1) if new[0] <= old[0] or new[1] < old[1]]
    parts, before = [], 0.0
    for first, last in itertools.pairwise([0, *restarts, len(lines)]):
        found = [
            (tag, step, before + seconds, float(match[1]))
            for step, seconds, rest in lines[first:last]
            for tag, pattern in LOGGED.items()
            if (match := pattern.search(rest))
        ]
        tags, *columns = zip(*found, strict=True) if found else NO_SCALARS
        parts.append(Series(list(tags), *map(np.array, columns)))
        before += float(np.nan_to_num(lines[last - 1][1]))
    return parts
