"""What the runtimes have in common. A runtime is where a job executes."""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from mlagents_bench import assets, files
from mlagents_bench.contract import JOB_VARIABLE, Launch, Record, as_json
from mlagents_bench.errors import Stop, quoted_log
from mlagents_bench.system import processes

LOG_LINES = 20
INSIDE = "/bench"  # where a container has our files
WHICH_GPUS = "CUDA_VISIBLE_DEVICES"
OWNER, JOB = "MLAGENTS_BENCH_OWNER", JOB_VARIABLE
Task = Literal["train", "probe", "evaluate", "film"]


@dataclass(frozen=True)
class Editor:
    """What a job needs for `mode: editor`."""

    version: str
    project: Path  # a working copy, which the Editor may change
    arguments: list[str]
    executable: Path | None  # of the local Editor


@dataclass(frozen=True)
class Job:
    task: Task
    runtime: str
    stack: str
    trainer: str
    folder: Path  # the one place where it writes
    owner: Path  # the results folder: a later command there removes what this job leaves
    player_folder: Path
    executable: str
    files: dict[str, Path] = field(default_factory=dict)
    cpus: Sequence[int] = ()
    editor: Editor | None = None
    python: Path | None = None  # of the user's own stack
    gpu: bool = False
    record: Record = field(default_factory=lambda: Record(outcome="failed", reason=""))  # as far as it is known

    def harness(self, place: Callable[[Path, str], str], editor: Sequence[str], image: str | None = None) -> list[str]:
        """The harness's command. `place` gives the path that the job sees for a path here and a name for it."""
        launch = Launch(
            player=f"{place(self.player_folder, 'player')}/{self.executable}",
            trainer=self.trainer,
            files={name: place(path, name) for name, path in self.files.items()},
            cpus=list(self.cpus),
            editor=list(editor),
            record=replace(self.record, image=image),
            python=str(self.python) if self.python else None,
            gpu=self.gpu,
        )
        return ["python3", "-m", "harness", self.task, json.dumps(as_json(launch))]

    @property
    def marks(self) -> dict[str, str]:
        """Variables that each of its processes inherits, for a runtime with no daemon that keeps a list."""
        return {OWNER: mark(self.owner), JOB: mark(self.folder)}


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    environment: dict[str, str]


class Runtime(ABC):
    fits_slurm = True  # its processes are the job's own
    editor: Literal["host", "image"] | None = None  # where it finds a Unity Editor
    has_display = True
    on_the_host = False  # so that a job can use any of its files
    fix = "mend that"

    @abstractmethod
    def prepare(self, name: str, editor_version: str | None = None) -> None:
        """Builds the stack of that name, if it is not there."""

    @abstractmethod
    def command(self, job: Job) -> Command: ...

    def remove_leftovers(self, owner: Path, folder: Path | None = None) -> None:
        """Ends the owner's jobs, or only the one in `folder`, if they did not end themselves."""
        processes.end(lambda: processes.with_variable(JOB if folder else OWNER, mark(folder or owner)))

    def check(self) -> None:  # noqa: B027
        """Raises Unreachable if the runtime itself has failed."""

    def try_out(self, may_pull: bool) -> None:
        """Likewise, but thoroughly: once, before anything is planned."""
        self.check()


def mark(path: Path) -> str:
    """Stands for a results folder or a job's folder in labels, which every user of the host can read."""
    return files.digest(str(path))


def mount(source: Path, target: str, writable: bool = False) -> list[str]:
    """Docker and Apptainer read --mount as CSV, which can quote any path."""
    text = io.StringIO()
    csv.writer(text).writerow(
        ["type=bind", f"source={source}", f"target={target}", *([] if writable else ["readonly"])]
    )
    return ["--mount", text.getvalue().removesuffix("\r\n")]


def mount_code() -> list[str]:
    """Under the job's PYTHONPATH."""
    return [part for code in assets.JOB_CODE for part in mount(code, f"{INSIDE}/code/{code.name}")]


def run_logged(arguments: Sequence[str | Path], log: Path, failure: str) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        status = processes.run(arguments, stdout=output, stderr=output)
    if status:
        raise Stop(f"{failure} The whole log is {log}.{quoted_log(log_end(log))}")


def log_end(log: Path) -> str:
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    return "\n".join(text.strip().splitlines()[-LOG_LINES:])
