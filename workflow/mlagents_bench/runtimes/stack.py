"""The stacks, which the images and the local runtime share. A stack is a set of pins in workflow/envs."""

from functools import cache
from pathlib import Path

from mlagents_bench import assets, files
from mlagents_bench.system import host

DEFAULT, CUDA = "mlagents", "mlagents-cuda"
INSTALLER = assets.PINS / "install_stack.py"
SUFFIXES = {host.LINUX: "", host.WINDOWS: ".win-64", host.MACOS: ".osx-arm64"}  # of the names of each system's pins


def is_pinned(stack: str) -> bool:
    """For this system. Every stack is for Linux."""
    return (assets.PINS / f"{stack}{SUFFIXES[host.SYSTEM]}.pip.txt").exists()


def pinned_as(stack: str) -> str:
    return stack + SUFFIXES[host.SYSTEM] * is_pinned(stack)


def pins(stack: str) -> dict[str, Path]:
    return {name: assets.PINS / name for name in (f"{pinned_as(stack)}.{kind}.txt" for kind in ("conda", "pip"))}


def pins_of_every_system(stack: str) -> list[Path]:
    return sorted(assets.PINS.glob(f"{stack}.*.txt"))


def size(stack: str) -> float:
    """Roughly, in GB."""
    return 7 if stack == CUDA else 1.5


@cache
def digest(stack: str) -> str:
    return files.digest_files(pins(stack))
