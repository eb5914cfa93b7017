"""Finds the runs under some paths. Each is found once, and what is passed over is named with the reason."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mlagents_bench.errors import bad_input
from mlagents_bench.files import legible
from mlagents_bench.importing import layouts, readers, walk
from mlagents_bench.importing.layouts import Run
from mlagents_bench.importing.records import Record
from mlagents_bench.importing.repeats import Written
from mlagents_bench.store import events, strays
from mlagents_bench.wording import listing

LOG_SUFFIXES = (".log", ".txt", ".out")
ARCHIVES = (".zip", ".gz", ".tgz", ".tar", ".7z", ".rar", ".xz", ".bz2", ".zst")
ROTATED = re.compile(r"\.log\.\d+$")
MOST_NAMED = 100


@dataclass
class Found:
    paths: list[Path]
    runs: list[Run] = field(default_factory=list)
    passed_over: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # names, by reason

    def pass_over(self, path: Path, reason: str) -> None:
        tops = (Path(os.path.realpath(given)).parent for given in self.paths)
        shown = next((path.relative_to(top) for top in tops if path.is_relative_to(top)), Path(path.name))
        self.passed_over[legible(reason)][legible(shown.as_posix())] = None

    @property
    def notes(self) -> list[str]:
        return [
            f"Not imported: {listing(list(names), MOST_NAMED)}. {'Each' if len(names) > 1 else 'It'} {reason}."
            for reason, names in self.passed_over.items()
        ]


def find_runs(paths: list[Path]) -> Found:
    found, runs, logs = Found(paths), dict[tuple[str, ...], Run](), dict[Path, Run]()
    named = {path.resolve() for path in paths if path.is_file()}
    for folder, files in walk.folders(paths, found.pass_over):
        for run, behavior, record in _in_folder(folder, files, named, found):
            known = logs.setdefault(run.folder, run) if record.source == "log" else runs.setdefault(run.parts, run)
            if behavior not in known.records or _worth(record) > _worth(known.records[behavior]):
                known.records[behavior] = record
    _check_each_gave_something(found, [*runs.values(), *logs.values()])
    found.runs = [*runs.values(), *_own_runs(list(logs.values()), runs, found)]
    _name(found.runs)
    found.runs.sort(key=lambda run: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", run.name)])
    return found


def _worth(record: Record) -> tuple[bool, bool]:
    """A CSV repeats part of the event files."""
    return bool(record.tags or record.damage), record.source == "events"


def _in_folder(folder: Path, files: list[Path], named: set[Path], found: Found) -> Iterator[tuple[Run, str, Record]]:
    event_files = [file for file in files if file.match(events.PATTERN) and file.suffix not in ARCHIVES]
    if event_files:
        record = readers.event_files(event_files)
        yield *layouts.owner(folder, record), record
    for file in (file for file in files if file not in event_files):
        try:
            yield from _in_file(file, file in named, bool(event_files), found)
        except OSError as error:
            found.pass_over(file, f"cannot be read ({error.strerror})")


def _in_file(file: Path, named: bool, beside_events: bool, found: Found) -> Iterator[tuple[Run, str, Record]]:
    name = file.name.lower().removesuffix(".icloud")
    if name.endswith(ARCHIVES):
        found.pass_over(file, "is an archive; unpack it if it holds runs")
    elif not (named or name.endswith((".csv", *LOG_SUFFIXES)) or ROTATED.search(name)):
        return
    elif cause := strays.absence(file, strays.head(file)):
        found.pass_over(file, cause)
    elif name.endswith(".csv"):
        if not (cause := readers.too_large(file)) and (table := readers.table(file)):
            yield *layouts.owner_of_table(file, table, beside_events), table
        elif not beside_events:
            found.pass_over(file, cause or "is no table of ML-Agents, Stable-Baselines3 or Coach")
    elif not re.fullmatch(r"player-\d+\.log", name) or named:
        records = readers.console_log(file)
        yield from ((Run((*file.parent.parts, file.stem), file), *pair) for pair in records.items())
        if (
            not records
            and b"\0" in strays.head(file).rstrip(b"\0")
            and "\0" in readers.text_of(file, strays.HEAD_BYTES)
        ):
            found.pass_over(file, "is not UTF-8 text, and has no byte-order mark; save it as UTF-8")
        elif not records and (named or not beside_events):
            found.pass_over(file, "holds no summary line of mlagents-learn")


def _check_each_gave_something(found: Found, runs: list[Run]) -> None:
    for path in found.paths:
        top = path.resolve()
        # A link under it may lead anywhere, but keeps its name. A behavior's folder, or one file, is part of a run.
        places = (run.folder for run in runs)
        if not any(place.is_relative_to(top) or place in top.parents[:2] for place in places):
            fix = "name a folder with event files, an ML-Agents or Coach CSV, or a saved console log."
            raise bad_input(path, "", " ".join(["holds no run.", *found.notes]), fix)


def _own_runs(logs: list[Run], runs: dict[tuple[str, ...], Run], found: Found) -> Iterator[Run]:
    """The logs that do not repeat a run's event files."""
    written = Written(list(runs.values()) if logs else [])
    for log in logs:
        folder = log.folder.parent
        homes = [
            runs.get(home.parts)
            for home in (folder, folder / "trainer", *[folder.parent] * (folder.name == "run_logs"))
        ]
        if written.run_of(log):
            found.pass_over(log.folder, "is the log of a run that is imported from its event files")
        elif any(
            r.tags for home in homes if home and layouts.is_run_folder(home.folder) for r in home.records.values()
        ):
            found.pass_over(
                log.folder, "lies in the folder of a run that is imported; import it alone if it is another"
            )
        else:
            yield log


def _name(runs: list[Run]) -> None:
    """A run is named after its folder, with as many of the folders above as tell it from its namesakes."""
    shared = Counter(run.parts for run in runs)
    for run in runs:
        if shared[run.parts] > 1 and run.folder.is_file():
            run.parts = run.folder.parts  # with its suffix
    unnamed, depth = runs, 0
    while unnamed:
        depth += 1
        for run in unnamed:
            run.name = legible("/".join(run.parts[-depth:]))
        taken = Counter(run.name for run in runs)
        unnamed = [run for run in unnamed if taken[run.name] > 1 and depth < len(run.parts)]
    seen: Counter[str] = Counter()
    for run in runs:  # names that are not Unicode can differ only where they are illegible
        seen[run.name] += 1
        run.name = f"{legible(run.parts[-1])} ({seen[run.name]})" if taken[run.name] > 1 else run.name
