"""Finds which processes hold the core locks, and why. It reads only from the kernel, so it is never out of date."""

import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from mlagents_bench.wording import duration

UNSEEN = "a process that cannot be seen from here, such as one in a container"
SOCKET_PREFIX = "mlagents-bench-holder"
# A line of /proc/locks. One with an arrow is a process that waits for the lock.
LOCK = re.compile(r"^\d+: +(-> +)?FLOCK +\w+ +(READ|WRITE) +(-?\d+) +(\S+)", re.MULTILINE)
# What a process is doing, by the rule or the command that its arguments name.
DOING = {
    "image": "building the image or the stack",
    "player": "building a player",
    "probe": "probing the players",
    "evaluate": "evaluating a model",
    "tables": "writing the tables",
    "report": "writing the report",
    "inspect": "inspecting a player",
}


class Holder(NamedTuple):
    """A process that holds a lock."""

    pid: int
    exclusive: bool  # only a timed run holds its cores exclusively
    waiting: bool  # for further locks


@contextmanager
def recording_start_time() -> Iterator[None]:
    """Publishes the time at which this process took its locks, for `describe` in other processes.

    The kernel does not record that time, and no folder is shared by all users and Slurm jobs. So the time goes into the
    name of an abstract socket, which anyone can list and which disappears with this process. Nothing listens on it.
    """
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(socket.socket(socket.AF_UNIX)).bind(
                f"\0{SOCKET_PREFIX}-{os.getpid()}-{int(time.time())}"
            )
        yield


def find(paths: Iterable[Path]) -> list[Holder]:
    """Lists the processes that hold a lock on any of the paths."""
    try:
        files = {f"{os.major(s.st_dev):02x}:{os.minor(s.st_dev):02x}:{s.st_ino}" for s in map(Path.stat, paths)}
        listed = LOCK.findall(Path("/proc/locks").read_text())
    except OSError:
        return []
    waiting = {pid for arrow, _, pid, _ in listed if arrow}
    held = {(pid, kind) for arrow, kind, pid, file in listed if file in files and not arrow and int(pid) > 0}
    return sorted(Holder(int(pid), kind == "WRITE", pid in waiting) for pid, kind in held)


def describe(holder: Holder) -> str:
    """Says whose process a holder is, what it is doing, and since when."""
    try:
        process = psutil.Process(holder.pid)
        user = process.username()
        arguments = process.cmdline()
        since = _recorded_start_time(holder.pid) or process.create_time()
    except psutil.Error:
        return f"process {holder.pid}, which is hidden from you, or has ended and left a job that is stopping"
    if holder.waiting:
        doing = "itself waiting"
    elif holder.exclusive:
        doing = "timing a run"
    else:
        doing = next((DOING[word] for word in arguments if word in DOING), "preparing or reporting")
    clock = time.strftime("%H:%M:%S", time.localtime(since))
    return f"process {holder.pid} of user {user}, {doing} since {clock} ({duration(max(0, time.time() - since))})"


def _recorded_start_time(pid: int) -> int | None:
    with suppress(OSError):
        names = Path("/proc/net/unix").read_text(errors="replace")
        return min(map(int, re.findall(rf"@{SOCKET_PREFIX}-{pid}-(\d{{1,10}})$", names, re.MULTILINE)), default=None)
    return None
