"""Ties a process's life to its parent's, so that killing a command, even outright, stops all that it started."""

import ctypes
import os
import signal

PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def stop_on_sigterm() -> None:
    """Makes SIGTERM and a closed terminal act like Ctrl-C, once: the clean-up that follows is not interrupted."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(number: int, _: object) -> None:
        for stop in stops:
            signal.signal(stop, lambda *_: None)
        raise KeyboardInterrupt(number)

    for stop in stops:
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # nohup must keep working
            signal.signal(stop, interrupt)


def is_orphan(parent: int) -> bool:
    return os.getppid() != parent
