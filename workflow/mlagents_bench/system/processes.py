"""Starts, follows and ends processes, so that killing a command, even outright, stops all that it started."""

import ctypes
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from mlagents_bench.system import host

if host.SYSTEM == host.WINDOWS:
    from mlagents_bench.system import windows

PR_SET_PDEATHSIG = 1
PATIENCE_SECONDS = 10


def _ask_for_signal() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def die_with(parent: int) -> bool:
    """False if it has died already."""
    _ask_for_signal()
    return os.getppid() == parent


def start(command: Sequence[str | Path], tied: bool = True, **options: Any) -> "subprocess.Popen[Any]":
    """Ctrl-C does not reach it: we stop it ourselves, in good order. If `tied`, it ends with us, except on macOS."""
    if host.SYSTEM == host.WINDOWS:
        return _started(command, tied, creationflags=windows.NEW_GROUP, **options)
    return _started(command, tied, start_new_session=True, **options)


def _started(command: Sequence[str | Path], tied: bool, **options: Any) -> "subprocess.Popen[Any]":
    if tied and host.SYSTEM == host.WINDOWS:
        return windows.start_tied(command, **options)
    first = _ask_for_signal if tied and host.SYSTEM == host.LINUX else None
    return subprocess.Popen(command, preexec_fn=first, **options)


def run(command: Sequence[str | Path], **options: Any) -> int:
    with _started(command, True, stdin=subprocess.DEVNULL, **options) as process:
        try:
            return process.wait()
        finally:
            process.kill()


def inheritable(locks: Iterable[int]) -> list[int]:
    """Returns the descriptors to pass to a child, so that it holds those locks too. Only Linux has such locks."""
    return list(locks) if host.SYSTEM == host.LINUX else []


def has_output(pipe: int, within: float) -> bool:
    if host.SYSTEM == host.WINDOWS:
        return windows.has_output(pipe, within)
    return bool(select.select([pipe], [], [], within)[0])


def kill_group(leader: int) -> None:
    """Of a process that was started `tied`."""
    if host.SYSTEM == host.WINDOWS:
        windows.kill_tied(leader)
        return
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies
        os.killpg(leader, signal.SIGKILL)


def fatal_signal(status: int) -> signal.Signals | None:
    """From a status as Python gives it, or a shell."""
    number = status - 128 if status > 0 else -status
    return signal.Signals(number) if number in list(signal.Signals) else None


def stop_on_sigterm() -> None:
    """Makes SIGTERM and a closed terminal act like Ctrl-C, once: the clean-up that follows is not interrupted."""
    hangup = signal.Signals["SIGBREAK" if host.SYSTEM == host.WINDOWS else "SIGHUP"]
    stops = (signal.SIGINT, signal.SIGTERM, hangup)

    def interrupt(number: int, _: object) -> None:
        for stop in stops:
            signal.signal(stop, lambda *_: None)
        raise KeyboardInterrupt(number)

    for stop in stops:
        if stop != hangup or signal.getsignal(stop) != signal.SIG_IGN:  # nohup must keep working
            signal.signal(stop, interrupt)


def on_stop(handler: Callable[..., None] | None) -> None:
    """For SIGTERM and Ctrl-C. With None, SIGTERM ends this process at once."""
    signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)
    if handler:
        signal.signal(signal.SIGINT, handler)


def with_variable(name: str, value: str) -> list[psutil.Process]:
    if host.SYSTEM == host.WINDOWS:  # a job's processes cannot outlive it there
        return []
    return [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(name) == value]


def end(find: Callable[[], list[psutil.Process]]) -> None:
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in find():
            with suppress(psutil.NoSuchProcess):
                stop(process)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while find() and time.monotonic() < deadline:
            time.sleep(0.1)
