"""Locks that the kernel drops when their holder dies, so that nothing ever needs unlocking by hand."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mlagents_bench import host


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def _core_lock(core: host.Core) -> Path:
    """The core's own folder in sysfs: every user and checkout on the host sees the same one, and none creates it."""
    return host.SYS_CPUS / f"cpu{core.number}"


@contextmanager
def lease_cores(count: int | None) -> Iterator[dict[int, host.Core]]:
    """Holds `count` physical cores (None: all) for a timed run. Yields each core under its lock's descriptor."""
    available = host.cores()
    count = count or len(available)
    with ExitStack() as stack:
        held = {}
        # On mixed cores only the first ones will do: a run must not get slower cores because another is going on.
        for core in available[:count] if host.is_mixed(available) else available:
            try:
                held[stack.enter_context(locked(_core_lock(core), fcntl.LOCK_EX | fcntl.LOCK_NB))] = core
            except BlockingIOError:
                continue
            if len(held) == count:
                break
        if len(held) < count:
            stack.close()
            print("Waiting for cores that another mlagents-bench command is using.", flush=True)
            wanted = sorted(available[:count], key=lambda core: core.number)  # one order for all: no deadlock
            held = {stack.enter_context(locked(_core_lock(core))): core for core in wanted}
        yield held


@contextmanager
def no_timed_run() -> Iterator[None]:
    """Keeps builds and reports off the cores while any command on this host times a run on them."""
    with ExitStack() as stack:
        for core in sorted(host.cores(), key=lambda core: core.number):
            try:
                stack.enter_context(locked(_core_lock(core), fcntl.LOCK_SH | fcntl.LOCK_NB))
            except BlockingIOError:
                print("Waiting for another mlagents-bench command's timed run to end.", flush=True)
                stack.enter_context(locked(_core_lock(core), fcntl.LOCK_SH))
        yield
