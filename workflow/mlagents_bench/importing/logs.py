"""Parses the summaries in a saved console log of mlagents-learn."""

import bisect
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlagents_bench.contract import ELO_TAG, GROUP_TAG, REWARD_TAG
from mlagents_bench.importing.recording import Recording, Segment
from mlagents_bench.store.series import NO_SCALARS, Series

MAX_LINE_LENGTH = 1000  # the patterns see no more of a line, which bounds their time
COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A number must be followed by its full stop. So one that was cut off, or that holds a damaged byte, is not misread.
NUMBER = r"(-?\d+\.\d+(?:e[-+]?\d+)?(?=\.)|-?\d+(?:e[-+]?\d+)?(?=\. )|nan|-?inf)"
SUMMARY_LINE = re.compile(
    r"(?:\[INFO\]|INFO[: ]\S+|mlagents\.\S+) +(?P<run>[^:\n]+: )?(?P<name>[^:\n]+?)(?P<stop>[.:]) "
    r"Step: (?P<step>\d{1,18})\.(?P<rest>.*)"
)
ELAPSED = re.compile(r"Time Elapsed: (-?\d{1,12}(?:\.\d+)?) s")
TAG_PATTERNS = {
    REWARD_TAG: re.compile(rf"Mean Reward: {NUMBER}"),
    GROUP_TAG: re.compile(rf"Mean Group Reward: {NUMBER}"),
    ELO_TAG: re.compile(rf"ELO: {NUMBER}"),
}
BANNER = "Version information:"  # each trainer process prints this first
WARM_START = ("Initializing from ", "Starting training from step 0")
LESSON = re.compile(r"Parameter '(?P<parameter>.*?)' (?:is in|has been updated.* Now in) lesson '(?P<lesson>.*?)'")
CURRICULUM_WARNING = (
    "it trained under a curriculum; a log does not say which lesson is the last, so the last that it shows counts"
)


class _Summary(NamedTuple):
    line: int
    step: int
    seconds: float
    text: str  # all that follows the step


@dataclass
class _Context:
    """The numbers of the other lines that matter to the summaries after them."""

    banners: list[int] = field(default_factory=list)
    warm_starts: list[int] = field(default_factory=list)
    lesson_changes: list[int] = field(default_factory=list)
    has_curriculum: bool = False

    def process_start(self, summary: _Summary) -> int:
        """Returns the line of the last banner before the summary, or 0 if there is none."""
        banners_before = bisect.bisect(self.banners, summary.line)
        return self.banners[banners_before - 1] if banners_before else 0


def parse(text: str) -> dict[str, Recording]:
    """Returns a recording for each behavior that has a summary line in the text."""
    summaries: dict[str, list[_Summary]] = defaultdict(list)
    context = _Context()
    games = {}
    listed_parameters: set[str] = set()  # since the last banner
    has_summary = False  # likewise
    for number, line in enumerate(COLOUR_CODE.sub("", text).splitlines()):
        if "Step: " in line and (match := SUMMARY_LINE.search(line[:MAX_LINE_LENGTH])):
            name = match["name"].strip()
            elapsed = ELAPSED.search(match["rest"])
            seconds = float(elapsed[1]) if elapsed else np.nan
            summaries[name].append(_Summary(number, int(match["step"]), seconds, match["rest"]))
            has_summary = True
            if match["stop"] == ":" and not match["run"]:  # 0.15 and 0.16 print <run id>_<behavior>
                games[name] = name.rpartition("_")[2]
        elif BANNER in line:
            context.banners.append(number)
            listed_parameters.clear()
            has_summary = False
        elif "lesson '" in line and (match := LESSON.search(line[:MAX_LINE_LENGTH])):
            # The trainer also lists each parameter's lesson once at its start, which is not a change.
            if has_summary or match["parameter"] in listed_parameters:
                context.lesson_changes.append(number)
            listed_parameters.add(match["parameter"])
            if match["lesson"] != match["parameter"]:  # a constant parameter has one lesson, of its own name
                context.has_curriculum = True
        elif any(phrase in line for phrase in WARM_START):
            context.warm_starts.append(number)
    _merge_damaged_names(summaries)
    return {name: _recording(found, context, games.get(name)) for name, found in summaries.items()}


def _merge_damaged_names(summaries: dict[str, list[_Summary]]) -> None:
    """Moves summaries whose behavior name has a damaged byte to the intact name that matches it."""
    intact_names = [name for name in summaries if "\ufffd" not in name]
    for damaged in [name for name in summaries if "\ufffd" in name]:
        pattern = re.escape(damaged).replace("\ufffd", ".?")
        if intact := next((name for name in intact_names if re.fullmatch(pattern, name)), None):
            summaries[intact] = sorted(summaries[intact] + summaries.pop(damaged))


def _recording(summaries: list[_Summary], context: _Context, game: str | None) -> Recording:
    """Makes a segment for each trainer process. Each process counts its time from 0, so they are laid end to end."""
    processes = [summaries[:1]]
    for summary in summaries[1:]:
        previous = processes[-1][-1]
        has_new_banner = context.process_start(summary) != context.process_start(previous)
        time_starts_over = summary.seconds < previous.seconds and not context.banners  # otherwise the clock went back
        if has_new_banner or time_starts_over or summary.step <= previous.step:
            processes.append([])
        processes[-1].append(summary)

    segments: list[Segment] = []
    offset = 0.0
    for process in processes:
        segments.append(_segment(process, offset, context, after_line=segments[-1].ended if segments else 0))
        offset += max((summary.seconds for summary in process if summary.seconds > 0), default=0)
    warnings = [CURRICULUM_WARNING] if context.has_curriculum else []
    return Recording(segments, "log", warnings, clock_went_back=any(one.clock_went_back for one in segments), game=game)


def _segment(summaries: list[_Summary], offset: float, context: _Context, after_line: float) -> Segment:
    points = [
        (tag, summary.step, offset + summary.seconds, float(match[1]))
        for summary in summaries
        for tag, pattern in TAG_PATTERNS.items()
        if (match := pattern.search(summary.text))
    ]
    tags, *columns = zip(*points, strict=True) if points else NO_SCALARS
    first, last = summaries[0], summaries[-1]
    start_line = max(after_line, context.process_start(first))
    changes = [line for line in context.lesson_changes if start_line <= line < last.line]
    return Segment(
        Series(list(tags), *map(np.array, columns)),
        first_step=first.step,
        name=f"from line {first.line + 1:,}",
        offset=offset,
        began=context.process_start(first),
        ended=last.line,
        inference_steps={summary.step for summary in summaries if "Not Training" in summary.text},
        warm_start=any(start_line <= line < first.line for line in context.warm_starts),
        last_lesson_step=next(summary.step for summary in summaries if summary.line > changes[-1]) if changes else 0,
    )
