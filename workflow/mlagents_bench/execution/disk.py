"""A full disk stops the command: every further run would fail for no fault of its own."""

import shutil
from pathlib import Path

from mlagents_bench.errors import Stop

LEAST_FREE_MB = 20


def full(folder: Path) -> Stop:
    """Returns the error for a full disk."""
    return Stop(f"The disk that holds {folder} is full.\nFix: free some space; the same command then carries on.")


def check(folder: Path) -> None:
    """Raises `Stop` if the folder's disk is as good as full."""
    if shutil.disk_usage(folder).free < LEAST_FREE_MB * 2**20:
        raise full(folder)
