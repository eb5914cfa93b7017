"""The job's processes: their CPUs, their signals, and that none outlives the job."""

import _thread
import ctypes
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import psutil

from harness.contract import JOB_VARIABLE
from harness.system.kind import LINUX, MACOS, WINDOWS

if WINDOWS:
    from harness.system import windows

PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.Signals["SIGBREAK" if WINDOWS else "SIGHUP"])
CAN_PIN = not MACOS
# On Windows, psutil passes a plain OSError on for a process that is just starting or ending.
UNREADABLE = (psutil.Error, OSError)
LEAST_EXCEPTION = 0x8000_0000  # Windows' codes for a crash, which are known in hexadecimal


class Interrupted(BaseException):
    """The job was told to stop."""


def cpus() -> list[int]:
    return psutil.Process().cpu_affinity() if CAN_PIN else list(range(os.cpu_count() or 1))


def threads(asked: int | None) -> int:
    """By default ML-Agents' own rule (half the CPUs, from 1 to 4), but on the job's CPUs and not on the host's."""
    return asked or max(1, min(4, len(cpus()) // 2))


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {f'0x{status:X}' if status >= LEAST_EXCEPTION else status}"


@cache
def _tree() -> "windows.Tree":
    return windows.Tree(os.getpid())


def descendants() -> list[psutil.Process]:
    """Orphans too, each after its parent. The trainer starts each player in a session of its own."""
    if WINDOWS:
        found = []
        for pid in (pid for pid in _tree().pids() if pid != os.getpid()):
            with suppress(*UNREADABLE):
                found.append(psutil.Process(pid))
        return found
    children = psutil.Process().children(recursive=True)
    return children if LINUX else list(dict.fromkeys([*children, *_marked()]))


def _marked() -> Iterator[psutil.Process]:
    """macOS gives an orphan to launchd, but it keeps the job's variable."""
    for process in psutil.process_iter(["environ"]):
        if process.pid != os.getpid() and (process.info["environ"] or {}).get(JOB_VARIABLE) == os.environ[JOB_VARIABLE]:
            yield process


@contextmanager
def contained(pinned_to: list[int]) -> Iterator[None]:
    """Raises Interrupted on a signal or when the launcher goes away, and ends every descendant on the way out."""
    if pinned_to and CAN_PIN:
        psutil.Process().cpu_affinity(pinned_to)
    if WINDOWS:
        _tree()
    elif LINUX:  # we stay their ancestor whoever dies
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    threading.Thread(target=_watch_lifeline, daemon=True).start()
    try:
        with suppress(Interrupted):
            yield
    finally:
        end_descendants()


def _interrupt(*_: object) -> None:
    _ignore_stop_signals()
    raise Interrupted


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _watch_lifeline() -> None:
    """The launcher holds our standard input open, so it closes even when the launcher is killed outright."""
    while windows.read(0) if WINDOWS else os.read(0, 1024):
        pass
    if WINDOWS:  # no signal ends a wait there, so the main thread is given what it may be waiting for
        _thread.interrupt_main(signal.SIGTERM)
        _end_all()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def end_descendants() -> None:
    _ignore_stop_signals()
    _end_all()


def _end_all() -> None:
    patience = 2.0  # lets Xvfb remove its socket
    while processes := descendants():
        for process in processes:
            with suppress(*UNREADABLE):
                (process.terminate if patience else process.kill)()
        psutil.wait_procs(processes, timeout=patience or 0.5)
        patience = 0
