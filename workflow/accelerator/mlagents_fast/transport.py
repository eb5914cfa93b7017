"""The players' gRPC calls, served in the thread that trains.

`grpc.server` passes each call between two threads of its own, several times. The layer under it needs none. That layer
is not public, but mlagents 1.1.0 pins grpcio, whose last allowed release is 1.48.2.
"""

import json
import time
from collections.abc import Sequence
from typing import Any

from grpc._cython import cygrpc
from mlagents_envs.exception import UnityWorkerInUseException

OPTIONS = ((b"grpc.so_reuseport", 0), (b"grpc.max_receive_message_length", -1))
CLOSING_SECONDS = 1


class Switchboard:
    """All ports' events, in one queue. Nothing happens on a port unless somebody listens here."""

    def __init__(self) -> None:
        self.queue = cygrpc.CompletionQueue()

    def listen(self, seconds: float) -> bool:
        """Deals with one event. False if none came."""
        event = self.queue.poll(time.time() + seconds)
        if event.completion_type == cygrpc.CompletionType.queue_timeout:
            return False
        event.tag(event)
        return True


class Port:
    """Where one player calls. It makes one call at a time, and stands still until that is answered."""

    def __init__(self, board: Switchboard, endpoints: Sequence[str], worker_id: int) -> None:
        self.message: bytes | None = None  # of the call that waits for its answer
        self.unsent = 0  # answers
        self._board, self._open, self._taking_calls = board, True, True
        self._call: Any = None
        self._farewell: bytes | None = None
        self._server = cygrpc.Server(OPTIONS, False)
        self._server.register_completion_queue(board.queue)
        if not all(self._server.add_http2_port(endpoint.encode()) for endpoint in endpoints):
            raise UnityWorkerInUseException(worker_id)
        self._server.start()
        self._expect()

    @staticmethod
    def has_client() -> bool:
        """Whether any connection to this process is open, by gRPC's own records (channelz). An Editor is alone."""
        servers = json.loads(cygrpc.channelz_get_servers(0)).get("server", [])
        sockets = (cygrpc.channelz_get_server_sockets(int(server["ref"]["serverId"]), 0, 1) for server in servers)
        return any(json.loads(found).get("socketRef") for found in sockets)

    def _expect(self) -> None:
        self._server.request_call(self._board.queue, self._board.queue, self._called)

    def _called(self, event: Any) -> None:
        if event.success and self._taking_calls:
            call = event.call
            call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), lambda read: self._received(call, read))
            self._expect()

    def _received(self, call: Any, event: Any) -> None:
        if (message := event.batch_operations[0].message()) is not None:
            self._call, self.message = call, message
            if self._farewell:
                self.answer(self._farewell)

    def answer(self, message: bytes) -> None:
        operations = (
            cygrpc.SendInitialMetadataOperation(None, 0),
            cygrpc.SendMessageOperation(message, 0),
            cygrpc.SendStatusFromServerOperation(None, cygrpc.StatusCode.ok, b"", 0),
            cygrpc.ReceiveCloseOnServerOperation(0),  # or gRPC would cancel the call as we let go of it
        )
        call, self._call, self.message = self._call, None, None
        self.unsent += 1
        call.start_server_batch(operations, self._sent)

    def _sent(self, _: Any) -> None:
        self.unsent -= 1

    def hang_up(self, farewell: bytes) -> None:
        """Gives that answer to the call that waits, and to every later one."""
        self._farewell = farewell
        if self._call:
            self.answer(farewell)

    def close(self) -> None:
        self._call, self._taking_calls = None, False
        self._server.shutdown(self._board.queue, self._closed)
        self._server.cancel_all_calls()
        while self._open and self._board.listen(CLOSING_SECONDS):
            pass
        if not self._open:
            self._server.destroy()

    def _closed(self, _: Any) -> None:
        self._open = False
