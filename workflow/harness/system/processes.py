"""Pins the job to its CPUs, handles its signals, and makes sure that none of its processes outlives it."""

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
FIRST_CRASH_STATUS = 0x8000_0000  # from here up, a status is a Windows exception code, which people know in hexadecimal


class Interrupted(BaseException):
    """The job was told to stop."""


def cpus() -> list[int]:
    """Returns the numbers of the CPUs that the job may use."""
    return psutil.Process().cpu_affinity() if CAN_PIN else list(range(os.cpu_count() or 1))


def describe_exit(status: int) -> str:
    """Words an exit status, as in "was killed by SIGKILL"."""
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    if status >= FIRST_CRASH_STATUS:
        return f"exited with status 0x{status:X}"
    return f"exited with status {status}"


@cache
def _job_object() -> "windows.JobObject":
    return windows.JobObject(os.getpid())


def descendants() -> list[psutil.Process]:
    """Returns all processes that the job has started, orphans included, with each parent before its children.

    A process group would not find them all, because the trainer starts each player in a session of its own.
    """
    if WINDOWS:
        found = []
        for pid in _job_object().pids():
            if pid != os.getpid():
                with suppress(*UNREADABLE):
                    found.append(psutil.Process(pid))
        return found
    children = psutil.Process().children(recursive=True)
    return children if LINUX else list(dict.fromkeys([*children, *_with_job_variable()]))


def _with_job_variable() -> Iterator[psutil.Process]:
    """Yields the processes that have the job's environment variable. On macOS, only that identifies an orphan."""
    for process in psutil.process_iter(["environ"]):
        if process.pid != os.getpid() and (process.info["environ"] or {}).get(JOB_VARIABLE) == os.environ[JOB_VARIABLE]:
            yield process


@contextmanager
def contained(pinned_to: list[int]) -> Iterator[None]:
    """Runs the block on those CPUs, and ends all of its processes afterwards.

    A stop signal, or the end of the driver, raises Interrupted inside the block.
    """
    if pinned_to and CAN_PIN:
        psutil.Process().cpu_affinity(pinned_to)
    if WINDOWS:
        _job_object()
    elif LINUX:  # orphans then become our children, so that we can still find them
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    threading.Thread(target=_interrupt_when_stdin_closes, daemon=True).start()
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


def input_lines() -> Iterator[bytes]:
    """Yields the lines of the standard input until it closes. It is for a thread, and holds up no other."""
    unread = b""
    while received := windows.read(0) if WINDOWS else os.read(0, 1024):
        *lines, unread = (unread + received).split(b"\n")
        yield from lines


def _interrupt_when_stdin_closes() -> None:
    """Stops the job when its standard input closes, as it does even if the driver is killed outright."""
    for _ in input_lines():
        pass
    if WINDOWS:  # a signal does not end a wait there, so we also end the processes that it may be waiting for
        _thread.interrupt_main(signal.SIGTERM)
        _end_all()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def end_descendants() -> None:
    """Ends all processes that the job has started. From here on, stop signals are ignored."""
    _ignore_stop_signals()
    _end_all()


def _end_all() -> None:
    gently = True  # the first round asks them to end, which lets Xvfb remove its socket
    while processes := descendants():
        for process in processes:
            with suppress(*UNREADABLE):
                if gently:
                    process.terminate()
                else:
                    process.kill()
        psutil.wait_procs(processes, timeout=2 if gently else 0.5)
        gently = False
