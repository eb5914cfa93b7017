"""Finds the runs under some paths, in each layout that trainers have written."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.collect import events
from mlagents_bench.errors import bad_input
from mlagents_bench.files import legible
from mlagents_bench.importing import readers
from mlagents_bench.importing.readers import Record

SKIPPED = {"Library", "node_modules", "site-packages", "__pycache__"}  # Unity's cache alone has 100,000 files
LOG_SUFFIXES = (".log", ".txt", ".out")
ML_AGENTS_TAGS = {store.REWARD_TAG, "Policy/Entropy", "Environment/Episode Length"}
PHASES = ("train", "eval")  # TF-Agents' two folders


@dataclass
class Run:
    parts: tuple[str, ...]  # its path, whose end names it
    folder: Path
    records: dict[str, Record] = field(default_factory=dict)  # by behavior
    configuration_file: Path | None = None
    timers_file: Path | None = None
    name: str = ""


def find_runs(paths: list[Path]) -> list[Run]:
    runs: dict[tuple[str, ...], Run] = {}
    for path in paths:
        if not path.exists():
            raise bad_input(path, "", "does not exist", "check the path.")
        found = False
        for folder, files in _folders(path.resolve()):
            for run, behavior, record in _in_folder(folder, files, named=path.is_file()):
                found = True
                records = runs.setdefault(run.parts, run).records
                if behavior not in records or record.from_events:  # a CSV or a log repeats part of the event files
                    records[behavior] = record
        if not found:
            fix = "name a folder with event files, an ML-Agents or Coach CSV, or a saved console log."
            raise bad_input(path, "", "holds no run", fix)
    _name(list(runs.values()))
    return sorted(runs.values(), key=lambda run: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", run.name)])


def _folders(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    if path.is_file():
        yield path.parent, [path]
        return
    seen = set()
    for name, inner, files in os.walk(path, followlinks=True):
        if (real := Path(name).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(folder for folder in inner if folder not in SKIPPED and not folder.startswith("."))
        # macOS leaves a "._" companion beside each file that it copies to a foreign disk or into an archive.
        wanted = [Path(name, file) for file in sorted(files) if not file.startswith("._")]
        yield Path(name), [file for file in wanted if file.is_file()]


def _in_folder(folder: Path, files: list[Path], named: bool) -> Iterator[tuple[Run, str, Record]]:
    if event_files := [file for file in files if file.match(events.PATTERN)]:
        record = readers.event_files(event_files)
        yield *_owner(folder, partial(ML_AGENTS_TAGS.intersection, record.scalars.tag)), record
        return
    for file in files:
        if file.suffix.lower() == ".csv":
            if table := readers.table(file):
                yield *_owner_of_table(file, table), table
        elif named or (file.suffix.lower() in LOG_SUFFIXES and not _belongs_to_a_run(folder)):
            for behavior, record in readers.console_log(file).items():
                yield Run((*folder.parts, file.stem), file), behavior, record


def _is_run_folder(folder: Path) -> bool:
    return (folder / "configuration.yaml").is_file() or (folder / "run_logs").is_dir()


def _belongs_to_a_run(folder: Path) -> bool:
    """A log that lies beside a run's event files is that run again."""
    homes = (folder, folder / "trainer", *([folder.parent] if folder.name == "run_logs" else []))
    return any(_is_run_folder(home) and any(home.glob(f"*/{events.PATTERN}")) for home in homes)


def _owner(folder: Path, has_ml_agents_tags: Callable[[], object]) -> tuple[Run, str]:
    """The run and the behavior that a folder of event files belongs to."""
    above = folder.parent
    timed = (
        [path.name.removesuffix("_timers.json") for path in above.glob("*_timers.json")] if "_" in folder.name else []
    )
    if not _is_run_folder(above) and (above.name == "summaries" or timed):
        # Before 0.17: summaries/<run id>_<behavior>, with <run id>_timers.json or <run id>-0_timers.json beside it.
        ids = {run_id: name for name in timed for run_id in (name, name.removesuffix("-0"))}
        fitting = [run_id for run_id in ids if folder.name.startswith(f"{run_id}_")]
        run_id = max(fitting, key=len) if fitting else folder.name.rpartition("_")[0] or folder.name
        timers = above / f"{ids.get(run_id, run_id)}_timers.json"
        return Run((*above.parts, run_id), folder, timers_file=timers), folder.name[len(run_id) + 1 :]
    if _is_run_folder(above) or has_ml_agents_tags():
        return Run(
            above.parts, above, {}, above / "configuration.yaml", above / "run_logs" / "timers.json"
        ), folder.name
    return (Run(above.parts, above), folder.name) if folder.name in PHASES else (Run(folder.parts, folder), "")


def _owner_of_table(file: Path, record: Record) -> tuple[Run, str]:
    if ML_AGENTS_TAGS.intersection(record.scalars.tag):  # <folder>.csv lies beside the event folder that it repeats
        run, behavior = _owner(file.with_suffix(""), lambda: True)
        run.folder = file.parent
        return run, behavior
    alone = sum(1 for _ in file.parent.glob("*.csv")) == 1
    return Run(file.parent.parts if alone else (*file.parent.parts, file.stem), file.parent), ""


def _name(runs: list[Run]) -> None:
    """A run is named after its folder, with as many of the folders above as tell it from its namesakes."""
    unnamed, depth = runs, 0
    while unnamed:
        depth += 1
        for run in unnamed:
            run.name = legible("/".join(run.parts[-depth:]))
        taken = Counter(run.name for run in runs)
        unnamed = [run for run in unnamed if taken[run.name] > 1 and depth < len(run.parts)]
