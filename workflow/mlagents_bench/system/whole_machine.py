"""In place of a lock for each core, on systems other than Linux: one of a user's commands works at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import filelock
import platformdirs

HOLDER = "another mlagents-bench command of yours"


@cache
def _lock() -> filelock.BaseFileLock:
    """Not under MLAGENTS_BENCH_CACHE, which two commands may set differently."""
    return filelock.FileLock(platformdirs.user_cache_path("mlagents-bench", appauthor=False) / "cores.lock")


def is_taken() -> bool:
    try:
        with _lock().acquire(blocking=False):
            return False
    except TimeoutError:
        return True


@contextmanager
def held() -> Iterator[None]:
    if is_taken():
        print(f"Waiting for cores, which are held by {HOLDER}.", flush=True)
    with _lock().acquire(poll_interval=1):
        yield
