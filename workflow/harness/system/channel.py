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


def start_connected(
    start: Callable[..., subprocess.Popen[bytes]], seconds: float
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Starts the trainer, and returns its process with a socket that is connected to it.

    `start` is called with the number that the trainer must give to `join`, and the file descriptors to inherit.
    `seconds` is how long the trainer may take to connect.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        if not WINDOWS:
            return start(theirs.fileno(), [theirs.fileno()]), ours
    # On Windows a socket cannot safely be inherited. The trainer connects to us instead, with a password.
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
    return trainer, ours  # it never connected. This socket is closed at the other end, as if it had died.


def join(number: str) -> socket.socket:
    """Returns the trainer's end of the socket. `number` is a file descriptor, or on Windows a port."""
    if not WINDOWS:
        return socket.socket(fileno=int(number))
    channel = socket.create_connection(("127.0.0.1", int(number)))
    channel.sendall(os.environ[PASSWORD].encode())
    return channel
