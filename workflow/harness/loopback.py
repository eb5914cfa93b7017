"""Keeps the trainer's gRPC server off the network."""

from __future__ import annotations

import socket
from typing import Any

import grpc

from harness.system.addresses import loopback_addresses


def listen_on_loopback() -> None:
    """ML-Agents listens on every interface, with no authentication and no setting. Players only dial localhost."""
    make_server = grpc.server

    def server(*args: Any, **kwargs: Any) -> Any:
        made = make_server(*args, **kwargs)
        bind = made.add_insecure_port

        def bind_loopback(endpoint: str) -> None:
            for family, address in loopback_addresses().items():
                bind(endpoint.replace("[::]", f"[{address}]" if family == socket.AF_INET6 else address))

        made.add_insecure_port = bind_loopback
        return made

    grpc.server = server
