"""The shipped stacks. A stack is a Python environment, defined by its pin files in workflow/envs."""

from functools import cache
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.system import host

DEFAULT = "mlagents"
CUDA = "mlagents-cuda"
INSTALLER = assets.PINS / "install_stack.py"
SUFFIXES = {host.LINUX: "", host.WINDOWS: ".win-64", host.MACOS: ".osx-arm64"}  # of the names of each system's pins


def is_pinned(stack: str) -> bool:
    """Whether a stack has pins for this operating system. Every stack has them for Linux."""
    return (assets.PINS / f"{stack}{SUFFIXES[host.SYSTEM]}.pip.txt").exists()


def pinned_as(stack: str) -> str:
    """Returns the stem of a stack's pin files for this system, or of its Linux ones if it has none."""
    return stack + SUFFIXES[host.SYSTEM] if is_pinned(stack) else stack


def pins(stack: str) -> dict[str, Path]:
    """Returns a stack's conda and pip pin files, by file name."""
    return {name: assets.PINS / name for name in (f"{pinned_as(stack)}.{kind}.txt" for kind in ("conda", "pip"))}


def pins_of_every_system(stack: str) -> list[Path]:
    """Lists all of a stack's pin files."""
    return sorted(assets.PINS.glob(f"{stack}.*.txt"))


def setup_cost(stack: str, image: bool = False) -> str:
    """Tells the user what it takes to install a stack, or to build its image."""
    gigabytes = 7 if stack == CUDA else 1.5
    if image:
        gigabytes += 0.5
    return f"This is done once, and takes a few minutes and about {gigabytes:g} GB."


@cache
def digest(stack: str) -> str:
    """Hashes a stack's pins for this system."""
    return files.digest_files(pins(stack))
