"""A trainer is started, and imports, before its run is known. It then sleeps until the supervisor gives it its cue."""

from __future__ import annotations

import gc
import json
import os
import socket
from dataclasses import asdict, dataclass, field


@dataclass
class Cue:
    player: str
    port: int
    files: dict[str, str]  # the spec's name for a file: its path here
    threads: int
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))  # with the display, if there is one

    def give(self, channel: socket.socket) -> None:
        channel.sendall(json.dumps(asdict(self)).encode() + b"\n")


def wait_for_cue(channel: socket.socket) -> Cue:
    gc.enable()
    gc.collect()
    channel.sendall(b'{"event": "ready"}\n')
    with channel.makefile("rb") as file:
        cue = Cue(**json.loads(file.readline()))
    os.environ.update(cue.environment)
    return cue
