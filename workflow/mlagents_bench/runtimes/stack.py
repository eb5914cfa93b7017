"""The stacks, which the images and the local runtime share. A stack is a set of pins in workflow/envs."""

from functools import cache
from pathlib import Path

from mlagents_bench import assets, files

DEFAULT = "mlagents"
INSTALLER = assets.PINS / "install_stack.py"


def pins(stack: str) -> dict[str, Path]:
    return {name: assets.PINS / name for name in (f"{stack}.conda.txt", f"{stack}.pip.txt")}


@cache
def digest(stack: str) -> str:
    return files.digest_files(pins(stack))
