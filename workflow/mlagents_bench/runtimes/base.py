"""What the runtimes have in common. A runtime is where a job executes."""

import csv
import io
import json
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mlagents_bench import files
from mlagents_bench.errors import Stop, quoted_log
from mlagents_bench.system.processes import die_with_parent

LOG_LINES = 20
INSIDE = "/bench"  # where a container has our files


@dataclass(frozen=True)
class Editor:
    """What a job needs for `mode: editor`."""

    version: str
    project: Path  # a working copy, which the Editor may change
    arguments: list[str]
    executable: Path | None  # of the local Editor


@dataclass(frozen=True)
class Job:
    task: Literal["train", "probe", "evaluate"]
    stack: str
    folder: Path  # the one place where it writes
    owner: Path  # the results folder: a later command there removes what this job leaves
    player_folder: Path
    executable: str
    files: dict[str, Path] = field(default_factory=dict)
    cpus: Sequence[int] = ()
    editor: Editor | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    def harness(self, place: Callable[[Path, str], str], editor: Sequence[str], **provenance: object) -> list[str]:
        """The harness's command. `place` gives the path that the job sees for a path here and a name for it."""
        launch = {
            "player": f"{place(self.player_folder, 'player')}/{self.executable}",
            "trainer": self.stack,
            "files": {name: place(path, name) for name, path in self.files.items()},
            "cpus": list(self.cpus),
            "editor": list(editor),
            "provenance": self.provenance | provenance,
        }
        return ["python3", "-m", "harness", self.task, json.dumps(launch)]


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    environment: dict[str, str]


class Runtime(ABC):
    @abstractmethod
    def prepare(self, name: str, editor_version: str | None = None) -> None:
        """Builds the stack of that name, if it is not there."""

    @abstractmethod
    def command(self, job: Job) -> Command: ...

    @abstractmethod
    def remove_leftovers(self, owner: Path, folder: Path | None = None) -> None:
        """Ends the owner's jobs, or only the one in `folder`, if they did not end themselves."""

    @abstractmethod
    def check(self) -> None:
        """Raises Stop if the runtime itself has failed."""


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


def run_logged(arguments: Sequence[str | Path], log: Path, failure: str) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        process = subprocess.run(
            arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, preexec_fn=die_with_parent
        )
    if process.returncode:
        raise Stop(f"{failure} The whole log is {log}.{quoted_log(log_end(log))}")


def log_end(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").strip().splitlines()[-LOG_LINES:]) if log.exists() else ""
