"""Keeps the trainer's gRPC server off the network."""

from __future__ import annotations

import socket
from typing import Any

import grpc

from harness.system.addresses import loopback_addresses


def listen_on_loopback() -> None:
    """Patches gRPC, so that servers bind only loopback. That is enough, because players connect to localhost.

    ML-Agents would listen on every interface, with no authentication and no setting to change that.
    """
    make_server = grpc.server

    def server(*args: Any, **kwargs: Any) -> Any:
        new_server = make_server(*args, **kwargs)
        bind = new_server.add_insecure_port

        def bind_loopback(endpoint: str) -> None:
            for family, address in loopback_addresses().items():
                bind(endpoint.replace("[::]", f"[{address}]" if family == socket.AF_INET6 else address))

        new_server.add_insecure_port = bind_loopback
        return new_server

    grpc.server = server
