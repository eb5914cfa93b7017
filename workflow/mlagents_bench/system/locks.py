"""Locks on files and on CPU cores. The kernel releases them when their holder dies, so none is ever left stale."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from mlagents_bench.system import holders, host, whole_machine

if host.SYSTEM == host.LINUX:
    import fcntl


def locked(path: Path, wait: bool = True) -> filelock.BaseFileLock:
    """Returns a lock for a file or folder. Without `wait`, entering it raises TimeoutError if it is taken."""
    return filelock.FileLock(path.with_name(f"{path.name}.lock"), blocking=wait)


@contextmanager
def _flock(folder: Path, mode: int) -> Iterator[int]:
    """Locks a folder. filelock supports neither shared locks nor read-only folders."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def _core_lock(core: host.Core) -> Path:
    """Returns the folder to lock for a core. It is in sysfs, so every user and checkout sees the same one."""
    return host.SYS_CPUS / f"cpu{core.number}"


@contextmanager
def lease_cores(count: int | None) -> Iterator[dict[int, host.Core]]:
    """Reserves `count` physical cores (None for all) for a timed run, and waits for them if it must.

    Yields the cores. On Linux their keys are the locks' file descriptors, which a child process can inherit.
    """
    available = host.cores()
    count = count or len(available)
    if host.SYSTEM != host.LINUX:
        with whole_machine.held():
            yield dict(enumerate(available[:count]))
        return
    with ExitStack() as stack:
        held = {}
        # With fast and slow cores, take only the first ones, so that another run cannot push this one onto slow ones.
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
        with holders.recording_start_time():
            yield held


@contextmanager
def no_timed_run() -> Iterator[None]:
    """Waits until no timed run uses this host's cores, and keeps new ones from starting during the block."""
    if host.SYSTEM != host.LINUX:
        with whole_machine.held():
            yield
        return
    with ExitStack() as stack:
        _take(stack, host.cores(), fcntl.LOCK_SH, "Waiting for a timed run to end. Its cores are held by {}.")
        with holders.recording_start_time():
            yield


def _take(stack: ExitStack, cores: list[host.Core], mode: int, waiting: str) -> dict[int, host.Core]:
    """Locks each of the cores. When it has to wait, it prints `waiting` with the holders filled in."""
    held = {}
    announced = ""
    wanted = sorted(cores, key=lambda core: core.number)  # every process locks in this order, to avoid deadlock
    for index, core in enumerate(wanted):
        try:
            descriptor = stack.enter_context(_flock(_core_lock(core), mode | fcntl.LOCK_NB))
        except BlockingIOError:
            who = holders_of(wanted[index:], only_timed=mode == fcntl.LOCK_SH) or holders.UNSEEN
            if who != announced:
                print(waiting.format(who), flush=True)
                announced = who
            descriptor = stack.enter_context(_flock(_core_lock(core), mode))
        held[descriptor] = core
    return held


def holders_of(cores: Iterable[host.Core], only_timed: bool = False) -> str:
    """Describes the processes that hold any of the cores. Returns an empty text if it sees none."""
    if host.SYSTEM != host.LINUX:
        return whole_machine.HOLDER if whole_machine.is_taken() else ""
    found = holders.find(map(_core_lock, cores))
    return "; and ".join(holders.describe(holder) for holder in found if holder.exclusive or not only_timed)
