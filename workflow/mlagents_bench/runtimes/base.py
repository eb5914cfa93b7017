"""The interface that every runtime implements, and the helpers that they share."""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from mlagents_bench import assets, files
from mlagents_bench.contract import JOB_VARIABLE, Launch, Record, as_json
from mlagents_bench.errors import Stop, quoted_log
from mlagents_bench.system import processes

LOG_LINES = 20
INSIDE = "/bench"  # where our files are mounted in a container
WORKING_FOLDER = f"{INSIDE}/run"
WHICH_GPUS = "CUDA_VISIBLE_DEVICES"
OWNER = "MLAGENTS_BENCH_OWNER"
Task = Literal["train", "probe", "evaluate", "film"]


@dataclass(frozen=True)
class EditorProject:
    """The Unity Editor that a job with `mode: editor` starts."""

    version: str
    project: Path  # a working copy, which the Editor may change
    arguments: list[str]
    executable: Path | None  # of the local Editor


@dataclass(frozen=True)
class HarnessJob:
    """One run of the harness, described so that any runtime can start it."""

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
    editor: EditorProject | None = None
    python: Path | None = None  # of the user's own stack
    gpu: bool = False
    threads: int = 1  # that a trainer computes with
    record: Record = field(default_factory=lambda: Record(outcome="failed", reason=""))  # what is known so far

    def harness_arguments(self, editor: Sequence[str], in_container: bool, image: str | None = None) -> list[str]:
        """Returns Python's arguments for running the harness. `editor` is the command that opens the project."""
        player = f"{INSIDE}/player" if in_container else self.player_folder
        launch = Launch(
            player=f"{player}/{self.executable}",
            trainer=self.trainer,
            files={name: f"{INSIDE}/{name}" if in_container else str(path) for name, path in self.files.items()},
            cpus=list(self.cpus),
            editor=list(editor),
            record=replace(self.record, image=image),
            python=str(self.python) if self.python else None,
            gpu=self.gpu,
            threads=self.threads,
        )
        return ["-m", "harness", self.task, json.dumps(as_json(launch))]

    def container_options(self) -> list[str]:
        """Returns the options, for Docker or Apptainer, that mount the job's folder, code, player and files."""
        options = [*mount(self.folder, WORKING_FOLDER, writable=True), "--env", f"PYTHONPATH={INSIDE}/code"]
        read_only = {f"code/{code.name}": code for code in assets.JOB_CODE} | {"player": self.player_folder}
        for name, path in (read_only | self.files).items():
            options += mount(path, f"{INSIDE}/{name}")
        return options

    @property
    def marks(self) -> dict[str, str]:
        """Environment variables that all of the job's processes inherit, so that leftovers can be found."""
        return {OWNER: mark(self.owner), JOB_VARIABLE: mark(self.folder)}


@dataclass(frozen=True)
class Command:
    """A command line, and the environment to run it in."""

    arguments: list[str]
    environment: dict[str, str]


class Runtime(ABC):
    """A way to execute jobs. The class attributes say what it supports."""

    fits_slurm = True  # whether its processes stay inside a Slurm job's allocation
    editor: Literal["host", "image"] | None = None  # where it finds a Unity Editor
    has_display = True
    on_the_host = False  # whether a job can read any file of the host
    fix = "repair it"  # the advice when it is unreachable

    @abstractmethod
    def prepare(self, name: str, editor_version: str | None = None) -> None:
        """Installs the named stack, or builds its image, unless that is done. `editor_version` adds an Editor."""

    @abstractmethod
    def command(self, job: HarnessJob) -> Command:
        """Returns the command that runs a job."""

    def remove_leftovers(self, owner: Path, folder: Path | None = None) -> None:
        """Stops any jobs that still run for the results folder `owner`, or only the job in `folder`."""
        variable = JOB_VARIABLE if folder else OWNER
        processes.end(lambda: processes.with_variable(variable, mark(folder or owner)))

    def check(self) -> None:  # noqa: B027
        """Raises Unreachable if the runtime itself has failed."""

    def try_out(self, may_pull: bool) -> None:
        """Raises Unreachable if jobs could not run. It is more thorough than `check`, and is called once."""
        self.check()


def mark(path: Path) -> str:
    """Hashes a folder's path for use in a label, since every user of the host can read labels."""
    return files.digest(str(path))


def mount(source: Path, target: str, writable: bool = False) -> list[str]:
    """Builds a --mount option. Docker and Apptainer read it as CSV, which can quote any path."""
    fields = ["type=bind", f"source={source}", f"target={target}"]
    if not writable:
        fields.append("readonly")
    text = io.StringIO()
    csv.writer(text).writerow(fields)
    return ["--mount", text.getvalue().removesuffix("\r\n")]


def run_logged(arguments: Sequence[str | Path], log: Path, failure: str) -> None:
    """Runs a command with its output in `log`. If it fails, raises Stop with the message `failure`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        status = processes.run(arguments, stdout=output, stderr=output)
    if status:
        raise Stop(f"{failure} The whole log is {log}.{quoted_log(log_end(log))}")


def log_end(log: Path) -> str:
    """Returns the last lines of a log, or nothing if there is no log."""
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    return "\n".join(text.strip().splitlines()[-LOG_LINES:])
