"""Reads one behavior's scalars, with seconds of training time, from event files, a CSV or a console log."""

import io
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import webencodings

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.importing import logs
from mlagents_bench.importing.records import Part, Record, goes_back
from mlagents_bench.store import events
from mlagents_bench.store.series import Series

MOST_TEXT_BYTES = 200 * 2**20
HEADER_LINES = 20
# A table's kind shows in a column of its own. Each has its column of steps, and of seconds.
TABLES = {
    "Episode #": ("Total steps", "Wall-Clock Time"),  # Coach
    "time/total_timesteps": ("time/total_timesteps", "time/time_elapsed"),  # Stable-Baselines3
    REWARD_TAG: ("Steps", ""),  # ML-Agents before 0.19
}
# In the text of an event file's hyperparameters, which is a listing, a table or a Python dictionary.
WARM = re.compile(r"init_path:?\s+(?!None\b)\S")
BUFFER_SIZE = re.compile(r"buffer_size'?:?\s+(\d+)\b")


def event_files(paths: list[Path]) -> Record:
    """The clock runs while some file is being written, and stands still in the gaps."""
    read = events.read_all(paths, lambda path: f"{path.parent.name}/{path.name}")
    started = sorted(((file.start, file) for file in read if file.start is not None), key=lambda pair: pair[0])
    parts, idle, end = [], 0.0, 0.0
    for start, file in started:
        idle += max(0.0, start - end)
        ended = float(file.scalars.seconds.max(initial=start))
        end = max(end, ended)
        scalars, buffer_size = (
            file.scalars._replace(seconds=file.scalars.seconds - idle),
            BUFFER_SIZE.search(file.settings),
        )
        training = scalars.of("Is Training")  # ML-Agents 0.16 to 0.24
        parts.append(
            Part(
                scalars,
                first_step=int(scalars.step.min()) if scalars.tag else None,
                name=file.name,
                offset=start - idle,
                began=start,
                ended=ended,
                idle_steps=set(training.step[training.value == 0].tolist()),
                warm=bool(WARM.search(file.settings)),
                buffer_size=float(buffer_size[1]) if buffer_size else math.inf,
            )
        )
    absence = next((file.problem for file in read if file.absent), None)
    if not read:
        absence = f"{paths[0].parent.name}/{paths[0].name} is here, but the event file that it goes with is not"
    return Record(
        parts,
        "events",
        warnings=[file.problem for file in read if file.problem and not (file.damaged or file.absent)],
        damage=next((file.problem for file in read if file.damaged), None),
        absence=absence,
        clock_went_back=any(goes_back(part) or not np.isfinite(part.scalars.seconds).all() for part in parts),
    )


def text_of(path: Path, most: int = MOST_TEXT_BYTES) -> str:
    with path.open("rb") as file:
        return str(webencodings.decode(file.read(most), "utf-8")[0])


def too_large(path: Path) -> str | None:
    return f"is larger than the limit of {MOST_TEXT_BYTES:,} bytes" if path.stat().st_size > MOST_TEXT_BYTES else None


def table(path: Path) -> Record | None:
    """None if the file is no table of a trainer that we know."""
    text = text_of(path)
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
        return Record([], "table", damage=f"{path.name} is damaged: {str(error).strip()}")
    cells = cells.rename(columns=str.strip)
    if step not in cells:
        return None
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    unread = (cells.notna() & numbers.isna()).loc[:, numbers.notna().any() | cells.columns.isin([step, kind])]
    if unread.any(axis=None):
        row, column = np.argwhere(unread.to_numpy())[0]
        name = unread.columns[column]
        cause = f"{cells[name].iloc[row]!r} in row {row + 1} of {name} is no number with a decimal point"
        return Record([], "table", damage=f"{path.name} is damaged: {cause}")
    numbers = numbers[numbers[step].abs() < 2**62].assign(**({} if seconds in numbers else {seconds: np.nan}))
    long = numbers.melt([step, seconds], var_name="tag", value_name=" value", ignore_index=False)
    long = long.dropna(subset=" value").sort_index(kind="stable")
    columns = (long[step].to_numpy(np.int64), long[seconds].to_numpy(), long[" value"].to_numpy())
    part = Part(Series(long["tag"].tolist(), *columns), int(columns[0].min()) if len(long) else None)
    return Record([part], "table", clock_went_back=goes_back(part))


def console_log(path: Path) -> dict[str, Record]:
    """Each behavior's summaries."""
    if cause := too_large(path):
        return {"": Record([], "log", damage=f"{path.name} {cause}")} if logs.read(text_of(path, 2**20)) else {}
    return logs.read(text_of(path))
