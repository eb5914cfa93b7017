"""The addresses of `localhost`. A user's own Python imports this too."""

from __future__ import annotations

import socket
from contextlib import suppress


def loopback_addresses() -> dict[socket.AddressFamily, str]:
    """Returns the loopback address of each IP version that this host has. Unity prefers ::1 where it exists."""
    addresses = {socket.AF_INET: "127.0.0.1"}
    with suppress(OSError), socket.socket(socket.AF_INET6) as trial:  # a container often has no IPv6
        trial.bind(("::1", 0))
        addresses[socket.AF_INET6] = "::1"
    return addresses
