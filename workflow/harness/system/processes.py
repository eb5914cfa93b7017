"""The job's processes: their CPUs, their signals, and that none outlives the job."""

import ctypes
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    """The job was told to stop."""


def cpus() -> list[int]:
    return psutil.Process().cpu_affinity()


def threads(asked: int | None) -> int:
    """By default ML-Agents' own rule (half the CPUs, from 1 to 4), but on the job's CPUs and not on the host's."""
    return asked or max(1, min(4, len(cpus()) // 2))


def describe_exit(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


@contextmanager
def contained(pinned_to: list[int]) -> Iterator[threading.Event]:
    """Raises Interrupted on a signal or when the launcher goes away, and ends every descendant on the way out.

    The event is set when the launcher first writes to us.
    """
    if pinned_to:
        psutil.Process().cpu_affinity(pinned_to)
    # The trainer starts each player in a session of its own. As a subreaper we stay their ancestor whoever dies.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    threading.Thread(target=_watch_lifeline, args=[go := threading.Event()], daemon=True).start()
    try:
        with suppress(Interrupted):
            yield go
    finally:
        end_descendants()


def _interrupt(*_: object) -> None:
    _ignore_stop_signals()
    raise Interrupted


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _watch_lifeline(go: threading.Event) -> None:
    """The launcher holds our standard input open, so it closes even when the launcher is killed outright."""
    while os.read(0, 1024):
        go.set()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def end_descendants() -> None:
    _ignore_stop_signals()
    patience = 2.0  # lets Xvfb remove its socket
    while processes := psutil.Process().children(recursive=True):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGTERM if patience else signal.SIGKILL)
        psutil.wait_procs(processes, timeout=patience or 0.5)
        patience = 0
