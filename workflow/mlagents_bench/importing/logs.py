"""Reads the summaries in a saved console log of mlagents-learn."""

import bisect
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.importing.records import Part, Record, goes_back
from mlagents_bench.store.series import NO_SCALARS, Series

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A number counts only with the stop after it, so that one that was cut, or holds a stray byte, is not misread.
NUMBER = r"(-?\d+\.\d+(?:e[-+]?\d+)?(?=\.)|-?\d+(?:e[-+]?\d+)?(?=\. )|nan|-?inf)"
STEP_LINE = re.compile(
    r"(?:\[INFO\]|INFO[: ]\S+|mlagents\.\S+) +(?P<run>[^:\n]+: )?(?P<name>[^:\n]+?)(?P<stop>[.:]) "
    r"Step: (?P<step>\d{1,18})\.(?P<rest>.*)"
)
ELAPSED = re.compile(r"Time Elapsed: (-?\d{1,12}(?:\.\d+)?) s")
LOGGED = {
    REWARD_TAG: re.compile(rf"Mean Reward: {NUMBER}"),
    GROUP_TAG: re.compile(rf"Mean Group Reward: {NUMBER}"),
    ELO_TAG: re.compile(rf"ELO: {NUMBER}"),
}
BANNER = "Version information:"
WARM = re.compile(r"Initializing from |Starting training from step 0")
LESSON = re.compile(r"Parameter '(.*?)' (?:is in|has been updated.* Now in) lesson '(.*?)'")
CURRICULUM = (
    "it trained under a curriculum; a log does not say which lesson is the last, so the last that it shows counts"
)


class Line(NamedTuple):
    number: int
    step: int
    seconds: float
    rest: str


@dataclass
class Marks:
    """The numbers of the lines that say something of the summaries after them."""

    banners: list[int] = field(default_factory=list)
    warm: list[int] = field(default_factory=list)
    lessons: list[int] = field(default_factory=list)
    curriculum: bool = False

    def start_of(self, line: Line) -> int:
        return self.banners[at - 1] if (at := bisect.bisect(self.banners, line.number)) else 0


def read(text: str) -> dict[str, Record]:
    lines: dict[str, list[Line]] = defaultdict(list)
    marks, games, parameters, summarised = Marks(), {}, set[str](), False
    for number, line in enumerate(COLOUR.sub("", text).splitlines()):
        if "Step: " in line and (match := STEP_LINE.search(line[:1000])):
            elapsed, name, summarised = ELAPSED.search(match["rest"]), match["name"].strip(), True
            lines[name].append(Line(number, int(match["step"]), float(elapsed[1] if elapsed else "nan"), match["rest"]))
            if match["stop"] == ":" and not match["run"]:  # 0.15 and 0.16 name it <run id>_<behavior>
                games[name] = name.rpartition("_")[2]
        elif BANNER in line:
            marks.banners.append(number)
            parameters, summarised = set(), False
        elif "lesson '" in line and (match := LESSON.search(line[:1000])):
            marks.lessons += [number] * (summarised or match[1] in parameters)  # each is also listed at the start
            marks.curriculum |= match[1] != match[2]
            parameters.add(match[1])
        elif " from " in line and WARM.search(line):
            marks.warm.append(number)
    _rejoin(lines)
    return {name: _record(found, marks, games.get(name)) for name, found in lines.items()}


def _rejoin(lines: dict[str, list[Line]]) -> None:
    """A stray byte in a name must not make one more behavior."""
    for name in [name for name in lines if "\ufffd" in name]:
        pattern = re.escape(name).replace("\ufffd", ".?")
        if whole := next((other for other in lines if "\ufffd" not in other and re.fullmatch(pattern, other)), None):
            lines[whole] = sorted(lines[whole] + lines.pop(name))


def _record(lines: list[Line], marks: Marks, game: str | None) -> Record:
    """Time Elapsed starts over when the trainer does, so such parts are laid end to end."""

    def starts_over(old: Line, new: Line) -> bool:
        if marks.start_of(new) != marks.start_of(old) or new.step <= old.step:
            return True
        return new.seconds < old.seconds and not marks.banners

    restarts = [n for n, pair in enumerate(itertools.pairwise(lines), 1) if starts_over(*pair)]
    parts, offset = [], 0.0
    for first, last in itertools.pairwise([0, *restarts, len(lines)]):
        parts.append(_part(lines[first:last], offset, marks, after=lines[first - 1].number if first else 0))
        offset += max((line.seconds for line in lines[first:last] if line.seconds > 0), default=0)
    warnings = [CURRICULUM] * marks.curriculum
    return Record(parts, "log", warnings, clock_went_back=any(map(goes_back, parts)), game=game)


def _part(lines: list[Line], offset: float, marks: Marks, after: int) -> Part:
    found = [
        (tag, line.step, offset + line.seconds, float(match[1]))
        for line in lines
        for tag, pattern in LOGGED.items()
        if (match := pattern.search(line.rest))
    ]
    tags, *columns = zip(*found, strict=True) if found else NO_SCALARS
    began, ended = max(after, marks.start_of(lines[0])), lines[-1].number
    changed = max((number for number in marks.lessons if began <= number < ended), default=None)
    return Part(
        Series(list(tags), *map(np.array, columns)),
        first_step=lines[0].step,
        name=f"from line {lines[0].number + 1:,}",
        offset=offset,
        began=marks.start_of(lines[0]),
        ended=ended,
        idle_steps={line.step for line in lines if "Not Training" in line.rest},
        warm=any(began <= number < lines[0].number for number in marks.warm),
        lessons_end=0 if changed is None else next(line.step for line in lines if line.number > changed),
    )
