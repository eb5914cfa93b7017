"""The pinned trainer stack, which the image and the local runtime share."""

from functools import cache

from mlagents_bench import assets, files

NAME = "mlagents"
PINS = {name: assets.PINS / name for name in (f"{NAME}.conda.txt", f"{NAME}.pip.txt")}
INSTALLER = assets.PINS / "install_stack.py"


@cache
def digest() -> str:
    return files.digest_files(PINS)
