"""A user's own Python environment with ML-Agents in it. Only the trainer runs there, and nothing is written to it."""

import json
import os
import re
import subprocess
from pathlib import Path

from pydantic import BaseModel

from mlagents_bench import assets, files
from mlagents_bench.errors import Stop

OLDEST, OLDEST_PYTHON, ACCELERATED = (0, 30), (3, 8), "1.1.0"
ANSWER_SECONDS = 60
NAME_IT = "name the python of the environment in which you run mlagents-learn."


class Unfit(Exception):
    """The cause and the fix."""


class OwnStack(BaseModel):
    python: Path
    version: str
    packages: dict[str, str]
    sources: str  # the digest of those of ML-Agents and of its plugins
    has_plugins: bool

    @property
    def digest(self) -> str:
        return files.digest([self.version, self.listed, self.sources])

    @property
    def listed(self) -> list[str]:
        return [f"{name}=={version}" for name, version in sorted(self.packages.items())]

    @property
    def label(self) -> str:
        """For tables: it holds no path."""
        return f"own: mlagents {self.packages['mlagents']}, torch {self.packages['torch']}, Python {self.version}"

    @property
    def takes_accelerator(self) -> bool:
        return self.packages["mlagents"] == ACCELERATED


def python_at(beside: Path, given: str) -> Path:
    """Links stay as they are: a virtual environment's Python is one."""
    path = Path(os.path.abspath(beside.resolve() / Path(given).expanduser()))  # noqa: PTH100
    if not os.path.isdir(path):  # noqa: PTH112  (Path raises on a long name)
        return path
    on_windows = (path / "Scripts" / "python.exe", path / "python.exe")  # in a virtual environment, and in conda's
    return next(filter(Path.is_file, on_windows), path / "bin" / "python")


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def describe(python: Path) -> OwnStack:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = [str(python), "-B", str(assets.PINS / "describe_stack.py")]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=ANSWER_SECONDS
        )
        found = OwnStack(python=python, **json.loads(done.stdout.rstrip().rpartition(b"\n")[2]))
    except OSError as error:
        raise Unfit(f"{python} cannot be started ({error.strerror})", NAME_IT) from error
    except (subprocess.TimeoutExpired, ValueError, TypeError) as error:
        raise Unfit(
            f"{python} does not answer as Python {'.'.join(map(str, OLDEST_PYTHON))} or later does", NAME_IT
        ) from error
    for needed in (name for name in ("mlagents", "torch") if name not in found.packages):
        raise Unfit(f"{python} has no {needed}", NAME_IT)
    if _release(has := found.packages["mlagents"]) < OLDEST:
        fix = "install 0.30.0 or later there, or train as you do and use `mlagents-bench import`."
        raise Unfit(f"{python} has mlagents {has}, which is too old", fix)
    return found


def check_unchanged(stack: OwnStack) -> None:
    """A run must not be filed under packages that have since been replaced."""
    try:
        unchanged = describe(stack.python) == stack
    except Unfit:
        unchanged = False
    if not unchanged:
        raise Stop(f"The environment of {stack.python} changed during the study.\nFix: run the command again.")
