"""Keeps the trainer's gRPC server off the network."""

from typing import Any

import grpc


def listen_on_loopback() -> None:
    """ML-Agents listens on every interface, with no authentication and no setting. Players only dial localhost."""
    make_server = grpc.server

    def server(*args: Any, **kwargs: Any) -> Any:
        made = make_server(*args, **kwargs)
        bind = made.add_insecure_port
        made.add_insecure_port = lambda address: bind(address.replace("[::]", "127.0.0.1"))
        return made

    grpc.server = server
