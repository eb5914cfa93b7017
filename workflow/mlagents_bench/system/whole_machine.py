"""One lock for the whole machine, which replaces the per-core locks on Windows and macOS."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import filelock
import platformdirs

HOLDER = "another mlagents-bench command of yours"


@cache
def _lock() -> filelock.BaseFileLock:
    """Returns the lock. It ignores MLAGENTS_BENCH_CACHE, which two commands may set differently."""
    return filelock.FileLock(platformdirs.user_cache_path("mlagents-bench", appauthor=False) / "cores.lock")


def is_taken() -> bool:
    """Whether another of this user's commands holds the lock."""
    try:
        with _lock().acquire(blocking=False):
            return False
    except TimeoutError:
        return True


@contextmanager
def held() -> Iterator[None]:
    """Holds the lock during the block, and says so if it has to wait for it."""
    if is_taken():
        print(f"Waiting for cores, which are held by {HOLDER}.", flush=True)
    with _lock().acquire(poll_interval=1):
        yield
