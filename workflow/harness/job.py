"""How a job reads its task, fails, and leaves its record."""

import json
import os
from pathlib import Path

from harness.contract import Evaluation, Record, T, as_json, from_json


class Failure(Exception):
    """The job cannot go on. The text is the reason that users read."""


def read(name: str, kind: type[T]) -> T:
    return from_json(kind, json.loads(Path(name).read_bytes()))


def write_record(name: str, record: Record | Evaluation) -> None:
    """Whole or not at all."""
    with Path(f"{name}.part").open("w") as part:
        json.dump(as_json(record), part, indent=2)
        part.flush()
        os.fsync(part.fileno())
    Path(part.name).replace(name)


def tail(*logs: Path, lines: int = 15) -> str:
    """The last lines of each of the logs that exists."""
    ends = []
    for log in filter(Path.is_file, logs):
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 8192))
            ends += file.read().decode(errors="replace").strip().splitlines()[-lines:]
    return "\n".join(ends)
