"""Works out which run and behavior a file belongs to, in each folder layout that trainers have written."""

from dataclasses import dataclass, field
from pathlib import Path

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.importing.recording import Recording

ML_AGENTS_TAGS = {REWARD_TAG, "Policy/Entropy", "Environment/Episode Length", "Info/cumulative_reward"}
TF_AGENTS_FOLDERS = ("train", "eval")
TIMERS_SUFFIX = "_timers.json"


@dataclass
class FoundRun:
    """A run that was found on disk, with what its files hold."""

    parts: tuple[str, ...]  # the parts of a path that identifies it. Its name is made from the last ones.
    folder: Path  # for a console log, the file
    recordings: dict[str, Recording] = field(default_factory=dict)  # by behavior
    configuration_file: Path | None = None
    timers_file: Path | None = None
    is_mlagents: bool = True  # then its behaviors' names identify the game, and its summaries have a fixed period
    name: str = ""


def is_run_folder(folder: Path) -> bool:
    """Tells whether the folder is one run's results, as ML-Agents writes them from 0.17 on."""
    return (folder / "configuration.yaml").is_file() or (folder / "run_logs").is_dir()


def run_of_events(folder: Path, recording: Recording) -> tuple[FoundRun, str]:
    """Returns the run that a folder of event files belongs to, and its behavior's name."""
    parent = folder.parent
    if not is_run_folder(parent):
        timers_files = list(parent.glob(f"*{TIMERS_SUFFIX}")) if "_" in folder.name else []
        if parent.name == "summaries" or timers_files:
            return _run_in_summaries(folder, timers_files)
    if is_run_folder(parent) or ML_AGENTS_TAGS & recording.tags.keys():
        settings, timers = parent / "configuration.yaml", parent / "run_logs" / "timers.json"
        return FoundRun(parent.parts, parent, configuration_file=settings, timers_file=timers), folder.name
    if folder.name in TF_AGENTS_FOLDERS:
        return FoundRun(parent.parts, parent, is_mlagents=False), folder.name
    return FoundRun(folder.parts, folder, is_mlagents=False), ""


def _run_in_summaries(folder: Path, timers_files: list[Path]) -> tuple[FoundRun, str]:
    """Splits a folder name of ML-Agents before 0.17, which is summaries/<run id>_<behavior>.

    Both parts may contain underscores. The run id is known from the file <run id>_timers.json, or
    <run id>-0_timers.json. A run that was killed has no such file, so the other runs' behavior names are tried.
    """
    timers_by_id = {}
    for file in timers_files:
        stem = file.name.removesuffix(TIMERS_SUFFIX)
        timers_by_id[stem] = timers_by_id[stem.removesuffix("-0")] = file

    def known_run_id(name: str) -> str:
        return max((run_id for run_id in timers_by_id if name.startswith(f"{run_id}_")), key=len, default="")

    run_id = known_run_id(folder.name)
    if not run_id:
        siblings = [path for path in folder.parent.iterdir() if path.is_dir() or path.suffix == ".csv"]
        names = [path.name.removesuffix(".csv") for path in siblings]
        endings = {name.removeprefix(known_run_id(name)) for name in names if known_run_id(name)}
        ending = max(filter(folder.name.endswith, endings), key=len, default="")
        run_id = folder.name.removesuffix(ending) if ending else folder.name.rpartition("_")[0]
        run_id = run_id or folder.name
    behavior = folder.name[len(run_id) + 1 :]
    timers = timers_by_id.get(run_id, folder.parent / f"{run_id}{TIMERS_SUFFIX}")
    return FoundRun((*folder.parent.parts, run_id), folder, timers_file=timers, is_mlagents=bool(behavior)), behavior


def run_of_table(file: Path, recording: Recording, beside_events: bool) -> tuple[FoundRun, str]:
    """Returns the run that a CSV file belongs to, and its behavior's name."""
    folder = file.parent
    if ML_AGENTS_TAGS & recording.tags.keys():  # ML-Agents wrote NAME.csv beside the event folder NAME
        run, behavior = run_of_events(file.with_suffix(""), recording)
        run.folder = folder
        return run, behavior
    folder_is_the_run = beside_events or len(list(folder.glob("*.csv"))) == 1
    return FoundRun(folder.parts if folder_is_the_run else (*folder.parts, file.stem), folder, is_mlagents=False), ""
