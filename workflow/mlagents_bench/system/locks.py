"""Locks that the kernel drops when their holder dies, so that nothing ever needs unlocking by hand."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from mlagents_bench.system import holders, host, whole_machine

if host.SYSTEM == host.LINUX:
    import fcntl


def locked(path: Path, wait: bool = True) -> filelock.BaseFileLock:
    """Guards a file or a folder, by a file beside it. Raises TimeoutError if it is taken, and we do not `wait`."""
    return filelock.FileLock(path.with_name(f"{path.name}.lock"), blocking=wait)


@contextmanager
def _flock(folder: Path, mode: int) -> Iterator[int]:
    """filelock can neither share a lock, nor take one on a folder that it may not write."""
    descriptor = os.open(folder, os.O_RDONLY)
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
    """Holds `count` physical cores (None: all) for a timed run. On Linux, each is under its lock's descriptor."""
    available = host.cores()
    count = count or len(available)
    if host.SYSTEM != host.LINUX:
        with whole_machine.held():
            yield dict(enumerate(available[:count]))
        return
    with ExitStack() as stack:
        held = {}
        # On mixed cores only the first ones will do: a run must not get slower cores because another is going on.
        for core in available[:count] if host.is_mixed(available) else available:
            try:
                held[stack.enter_context(_flock(_core_lock(core), fcntl.LOCK_EX | fcntl.LOCK_NB))] = core
            except BlockingIOError:
                continue
            if len(held) == count:
                break
        if len(held) < count:
            stack.close()
            held = _take(stack, available[:count], fcntl.LOCK_EX, "Waiting for cores, which are held by {}.")
        with holders.noting_the_time():
            yield held


@contextmanager
def no_timed_run() -> Iterator[None]:
    """Keeps builds and reports off the cores while any command on this host times a run on them."""
    if host.SYSTEM != host.LINUX:
        with whole_machine.held():
            yield
        return
    with ExitStack() as stack:
        _take(stack, host.cores(), fcntl.LOCK_SH, "Waiting for a timed run to end. Its cores are held by {}.")
        with holders.noting_the_time():
            yield


def _take(stack: ExitStack, cores: list[host.Core], mode: int, waiting: str) -> dict[int, host.Core]:
    """Waits for each of the cores, and says for whom."""
    held, said = {}, ""
    wanted = sorted(cores, key=lambda core: core.number)  # one order for all: no deadlock
    for index, core in enumerate(wanted):
        try:
            descriptor = stack.enter_context(_flock(_core_lock(core), mode | fcntl.LOCK_NB))
        except BlockingIOError:
            who = holders_of(wanted[index:], only_timed=mode == fcntl.LOCK_SH) or holders.UNSEEN
            if who != said:
                print(waiting.format(said := who), flush=True)
            descriptor = stack.enter_context(_flock(_core_lock(core), mode))
        held[descriptor] = core
    return held


def holders_of(cores: Iterable[host.Core], only_timed: bool = False) -> str:
    """Who holds any of the cores, in words; nothing if nobody is seen to. On Linux it takes no lock itself."""
    if host.SYSTEM != host.LINUX:
        return whole_machine.HOLDER * whole_machine.is_taken()
    found = holders.find(map(_core_lock, cores))
    return "; and ".join(holders.describe(holder) for holder in found if holder.alone or not only_timed)
