"""Which run and behavior a file belongs to, in each layout that trainers have written."""

from dataclasses import dataclass, field
from pathlib import Path

from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.importing.records import Record

ML_AGENTS_TAGS = {REWARD_TAG, "Policy/Entropy", "Environment/Episode Length", "Info/cumulative_reward"}
PHASES = ("train", "eval")  # TF-Agents' two folders
TIMERS = "_timers.json"


@dataclass
class Run:
    parts: tuple[str, ...]  # its path, whose end names it
    folder: Path  # or its log
    records: dict[str, Record] = field(default_factory=dict)  # by behavior
    configuration_file: Path | None = None
    timers_file: Path | None = None
    names_its_game: bool = True  # by its behaviors, as ML-Agents does
    name: str = ""


def is_run_folder(folder: Path) -> bool:
    return (folder / "configuration.yaml").is_file() or (folder / "run_logs").is_dir()


def owner(folder: Path, record: Record) -> tuple[Run, str]:
    """Of a folder of event files."""
    above = folder.parent
    if not is_run_folder(above):
        timed = [path.name.removesuffix(TIMERS) for path in above.glob(f"*{TIMERS}")] if "_" in folder.name else []
        if above.name == "summaries" or timed:
            return _in_summaries(folder, timed)
    if is_run_folder(above) or ML_AGENTS_TAGS & record.tags.keys():
        settings, timers = above / "configuration.yaml", above / "run_logs" / "timers.json"
        return Run(above.parts, above, configuration_file=settings, timers_file=timers), folder.name
    if folder.name in PHASES:
        return Run(above.parts, above, names_its_game=False), folder.name
    return Run(folder.parts, folder, names_its_game=False), ""


def _in_summaries(folder: Path, timed: list[str]) -> tuple[Run, str]:
    """Before 0.17: summaries/<run id>_<behavior>, with <run id>_timers.json or <run id>-0_timers.json beside it.

    A run that was killed has no timers, and then its siblings show where the behavior's name starts.
    """
    above, ids = folder.parent, {run_id: name for name in timed for run_id in (name, name.removesuffix("-0"))}

    def run_id_of(name: str) -> str:
        return max((run_id for run_id in ids if name.startswith(f"{run_id}_")), key=len, default="")

    if not (run_id := run_id_of(folder.name)):
        siblings = (
            path.name.removesuffix(".csv") for path in above.iterdir() if path.is_dir() or path.suffix == ".csv"
        )
        known = {name.removeprefix(its_id) for name in siblings if (its_id := run_id_of(name))}
        ending = max((ending for ending in known if folder.name.endswith(ending)), key=len, default="")
        run_id = (folder.name.removesuffix(ending) if ending else folder.name.rpartition("_")[0]) or folder.name
    behavior, timers = folder.name[len(run_id) + 1 :], above / f"{ids.get(run_id, run_id)}{TIMERS}"
    return Run((*above.parts, run_id), folder, timers_file=timers, names_its_game=bool(behavior)), behavior


def owner_of_table(file: Path, record: Record, beside_events: bool) -> tuple[Run, str]:
    if ML_AGENTS_TAGS & record.tags.keys():  # <folder>.csv lies beside the event folder that it repeats
        run, behavior = owner(file.with_suffix(""), record)
        run.folder = file.parent
        return run, behavior
    alone = beside_events or sum(1 for _ in file.parent.glob("*.csv")) == 1
    return Run(file.parent.parts if alone else (*file.parent.parts, file.stem), file.parent, names_its_game=False), ""
