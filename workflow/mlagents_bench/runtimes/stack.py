"""The stacks, which the images and the local runtime share. A stack is a set of pins in workflow/envs."""

from functools import cache
from pathlib import Path

from mlagents_bench import assets, files

DEFAULT, CUDA = "mlagents", "mlagents-cuda"
INSTALLER = assets.PINS / "install_stack.py"


def pins(stack: str) -> dict[str, Path]:
    return {name: assets.PINS / name for name in (f"{stack}.conda.txt", f"{stack}.pip.txt")}


def size(stack: str) -> float:
    """Roughly, in GB."""
    return 7 if stack == CUDA else 1.5


@cache
def digest(stack: str) -> str:
    return files.digest_files(pins(stack))
