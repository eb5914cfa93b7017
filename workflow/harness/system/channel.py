"""The socket between the supervisor and the trainer. A user's own Python imports this too."""

from __future__ import annotations

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from harness.system.kind import WINDOWS

PASSWORD = "MLAGENTS_BENCH_CHANNEL"
POLL_SECONDS = 0.25


def open_to(
    start: Callable[..., subprocess.Popen[bytes]], seconds: float
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """`start` takes the number that `join` needs, and the descriptors to pass on."""
    ours, theirs = socket.socketpair()
    with theirs:
        if not WINDOWS:
            return start(theirs.fileno(), [theirs.fileno()]), ours
    # A socket is not safely inherited there, so the trainer calls us.
    password = os.environ[PASSWORD] = secrets.token_hex(16)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(POLL_SECONDS)
        trainer = start(listener.getsockname()[1], [])
        deadline = time.monotonic() + seconds
        while trainer.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                caller = listener.accept()[0]
                caller.settimeout(40 * POLL_SECONDS)
                if caller.recv(len(password)) == password.encode():
                    return trainer, caller
    return trainer, ours  # whose other end is closed, as a dead trainer's is


def join(number: str) -> socket.socket:
    if not WINDOWS:
        return socket.socket(fileno=int(number))
    channel = socket.create_connection(("127.0.0.1", int(number)))
    channel.sendall(os.environ[PASSWORD].encode())
    return channel
