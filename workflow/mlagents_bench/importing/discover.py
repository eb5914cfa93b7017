"""Finds and reads the runs under some paths. Each run is found once, and each skipped file is named with the reason."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from mlagents_bench.errors import bad_input
from mlagents_bench.files import legible
from mlagents_bench.importing import layouts, readers, walk
from mlagents_bench.importing.duplicate_logs import RewardIndex
from mlagents_bench.importing.layouts import FoundRun
from mlagents_bench.importing.recording import Recording
from mlagents_bench.store import events, sidecar_files
from mlagents_bench.wording import listing

LOG_SUFFIXES = (".log", ".txt", ".out")
ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".tar", ".7z", ".rar", ".xz", ".bz2", ".zst")
ROTATED_LOG = re.compile(r"\.log\.\d+$")
PLAYER_LOG = re.compile(r"player-\d+\.log")
MAX_LISTED = 100  # skipped files, for each reason


def find_runs(paths: list[Path]) -> tuple[list[FoundRun], list[str]]:
    """Returns the runs, sorted by name with numbers in numerical order, and notes on the files that were skipped."""
    scan = _Scan(paths)
    for folder, files in walk.folders(paths, scan.skip):
        scan.read_folder(folder, files)
    folders = [run.folder for run in (*scan.runs.values(), *scan.logs.values())]
    for path in paths:
        top = path.resolve()
        if not any(leads_to_run(top, folder) for folder in folders):
            fix = "name a folder with event files, an ML-Agents or Coach CSV, or a saved console log."
            raise bad_input(path, "", " ".join(["holds no run.", *scan.notes()]), fix)
    runs = [*scan.runs.values(), *scan.logs_of_other_runs()]
    _assign_names(runs)
    runs.sort(key=lambda run: [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", run.name)])
    return runs, scan.notes()


def leads_to_run(path: Path, run_folder: Path) -> bool:
    """Tells whether importing `path` finds that run: the path holds the run, or is one of its behaviors or files."""
    return run_folder.is_relative_to(path) or run_folder in path.parents[:2]


class _Scan:
    """Collects runs, console logs and skipped files as the folders are read."""

    def __init__(self, paths: list[Path]) -> None:
        self._parents = [Path(os.path.realpath(path)).parent for path in paths]
        self._named_files = {path.resolve() for path in paths if path.is_file()}
        self._skipped: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set of names for each reason
        self.runs: dict[tuple[str, ...], FoundRun] = {}
        self.logs: dict[Path, FoundRun] = {}

    def skip(self, path: Path, reason: str) -> None:
        """Notes that a file is not imported. `reason` continues a sentence that begins with "It"."""
        shown = next((path.relative_to(top) for top in self._parents if path.is_relative_to(top)), Path(path.name))
        self._skipped[legible(reason)][legible(shown.as_posix())] = None

    def notes(self) -> list[str]:
        """Returns one note for each reason for which files were skipped."""
        return [
            f"Not imported: {listing(list(names), MAX_LISTED)}. {'Each' if len(names) > 1 else 'It'} {reason}."
            for reason, names in self._skipped.items()
        ]

    def read_folder(self, folder: Path, files: list[Path]) -> None:
        """Reads one folder's event files as one recording, and each of its other files by itself."""
        event_files = [file for file in files if file.match(events.PATTERN) and file.suffix not in ARCHIVE_SUFFIXES]
        if event_files:
            recording = readers.read_event_files(event_files)
            self._add(*layouts.run_of_events(folder, recording), recording)
        for file in files:
            try:
                if file not in event_files:
                    self._read_file(file, beside_events=bool(event_files))
            except OSError as error:
                self.skip(file, f"cannot be read ({error.strerror})")

    def _add(self, run: FoundRun, behavior: str, recording: Recording) -> None:
        """Adds an event folder or a table to its run. Event files win over a table, which repeats a part of them."""
        recordings = self.runs.setdefault(run.parts, run).recordings
        recordings[behavior] = max(
            recordings.get(behavior, recording),
            recording,
            key=lambda one: (bool(one.tags or one.damage), one.source == "events"),
        )

    def _read_file(self, file: Path, beside_events: bool) -> None:
        name = file.name.lower().removesuffix(".icloud")
        is_named = file in self._named_files  # a file that the user has named is read whatever it is called
        if name.endswith(ARCHIVE_SUFFIXES):
            self.skip(file, "is an archive; unpack it if it holds runs")
        elif not (is_named or name.endswith((".csv", *LOG_SUFFIXES)) or ROTATED_LOG.search(name)):
            return
        elif placeholder := sidecar_files.placeholder_problem(file, sidecar_files.head(file)):
            self.skip(file, placeholder)
        elif name.endswith(".csv"):
            too_large = readers.size_problem(file)
            if not too_large and (table := readers.read_table(file)):
                self._add(*layouts.run_of_table(file, table, beside_events), table)
            elif not beside_events:
                self.skip(file, too_large or "is not a table of ML-Agents, Stable-Baselines3 or Coach")
        elif is_named or not PLAYER_LOG.fullmatch(name):
            if recordings := readers.read_console_log(file):
                self.logs[file] = FoundRun((*file.parent.parts, file.stem), file, recordings)
            elif readers.is_wide_text(file):
                self.skip(file, "is not UTF-8 text, and has no byte-order mark; save it as UTF-8")
            elif is_named or not beside_events:
                self.skip(file, "holds no summary line of mlagents-learn")

    def logs_of_other_runs(self) -> list[FoundRun]:
        """Returns the console logs that are runs of their own, and skips those that belong to a run's event files."""
        index = RewardIndex(list(self.runs.values()) if self.logs else [])
        own_runs = []
        for file, log in self.logs.items():
            if index.has_run_of(log):
                self.skip(file, "is the log of a run that is imported from its event files")
            elif self._is_in_run_folder(file):
                self.skip(file, "lies in the folder of a run that is imported; import it alone if it is another run")
            else:
                own_runs.append(log)
        return own_runs

    def _is_in_run_folder(self, log: Path) -> bool:
        folders = [log.parent, log.parent / "trainer"]  # our own runs have their results in trainer/
        if log.parent.name == "run_logs":
            folders.append(log.parent.parent)
        runs = [self.runs[folder.parts] for folder in folders if folder.parts in self.runs]
        return any(
            layouts.is_run_folder(run.folder) and any(one.tags for one in run.recordings.values()) for run in runs
        )


def _assign_names(runs: list[FoundRun]) -> None:
    """Names each run after its folder, with as many of the folders above as it takes to make the name unique."""
    same_path = Counter(run.parts for run in runs)
    for run in runs:
        if same_path[run.parts] > 1 and run.folder.is_file():
            run.parts = run.folder.parts  # train.log and train.txt differ only in their suffixes
    ambiguous, depth = runs, 0
    while ambiguous:
        depth += 1
        for run in ambiguous:
            run.name = legible("/".join(run.parts[-depth:]))
        same_name = Counter(run.name for run in runs)
        ambiguous = [run for run in ambiguous if same_name[run.name] > 1 and depth < len(run.parts)]
    # Paths that differ only in bytes that are not Unicode still have the same name, so they are numbered.
    numbers: Counter[str] = Counter()
    for run in runs:
        if same_name[run.name] > 1:
            numbers[run.name] += 1
            run.name = f"{legible(run.parts[-1])} ({numbers[run.name]})"
