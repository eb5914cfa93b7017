"""Drives a player of one behavior through mlagents-fast's transport, which needs no threads and decodes into arrays.

ML-Agents' own Python API costs a trainer several times as much for each exchange. A peer that paid this would lose to
mlagents-fast for a reason that has nothing to do with how it learns.
"""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from mlagents_envs.base_env import ActionTuple
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.exception import UnityCommunicatorStoppedException, UnityObservationException
from mlagents_envs.rpc_utils import steps_from_proto

from harness.players import POLL_SECONDS, ConfiguredEnvironment, check_silent_player
from mlagents_fast.layout import RowLayout
from mlagents_fast.transport import wire
from mlagents_fast.transport.addresses import endpoints
from mlagents_fast.transport.server import EventLoop, PlayerServer
from mlagents_fast.transport.wire import AgentSteps


class DirectCommunicator:
    """Stands in for ML-Agents' RpcCommunicator, and serves the player's calls in the calling thread."""

    def __init__(self, worker_id: int, base_port: int, timeout_wait: int) -> None:
        self._timeout_wait = timeout_wait
        self._event_loop = EventLoop()
        self._server = PlayerServer(self._event_loop, endpoints(base_port + worker_id, None), worker_id)

    def request(self, poll_callback: Callable[[], None]) -> bytes:
        """Returns the player's message that has no reply yet, and waits for it if need be."""
        deadline = time.monotonic() + self._timeout_wait
        while self._server.request is None:
            if not self._event_loop.handle_event(POLL_SECONDS):
                check_silent_player(poll_callback, deadline)
        return self._server.request

    def reply(self, message: bytes) -> None:
        """Answers the player's message."""
        self._server.reply(message)

    def initialize(self, inputs: Any, poll_callback: Callable[[], None]) -> Any:
        """Does the handshake, and returns the player's first message."""
        hello = UnityMessageProto.FromString(self.request(poll_callback)).unity_output
        self.exchange(inputs, poll_callback)
        return hello

    def exchange(self, inputs: Any, poll_callback: Callable[[], None]) -> Any:
        """Sends a UnityInputProto. Returns the player's UnityOutputProto, or None if it has quit."""
        self.reply(UnityMessageProto(header={"status": wire.STATUS_OK}, unity_input=inputs).SerializeToString())
        answer = UnityMessageProto.FromString(self.request(poll_callback))
        return answer.unity_output if answer.header.status == wire.STATUS_OK else None

    def close(self) -> None:
        """Tells the player to quit, and frees the port."""
        self._server.reply_from_now_on(wire.QUIT_MESSAGE)
        while self._server.unsent_replies and self._event_loop.handle_event(POLL_SECONDS):
            pass
        self._server.close()


class DirectEnvironment(ConfiguredEnvironment):
    """A player that, once it has begun, is stepped with `step_agents` in place of `set_actions` and `step`."""

    @staticmethod
    def _get_communicator(worker_id: int, base_port: int, timeout_wait: int) -> Any:
        return DirectCommunicator(worker_id, base_port, timeout_wait)

    @cached_property
    def _layout(self) -> RowLayout:
        return RowLayout(self.behavior_specs[self.only_behavior()])

    def first_agents(self) -> AgentSteps:
        """Returns the agents that asked for a decision in the message with which the player began."""
        return self._decode(wire.Message.FromString(self._communicator.request(self._poll_process)))[0]

    def step_agents(self, actions: ActionTuple | None) -> tuple[AgentSteps, AgentSteps]:
        """Sends the deciding agents' actions, if any. Returns the next agents to decide, and those that are done."""
        arrays = {self.only_behavior(): (actions.continuous, actions.discrete)} if actions else {}
        side_channel = bytes(self._side_channel_manager.generate_side_channel_messages())
        self._communicator.reply(wire.encode(arrays, side_channel))
        message = wire.Message.FromString(self._communicator.request(self._poll_process))
        if message.header.status != wire.STATUS_OK:
            raise UnityCommunicatorStoppedException("Communicator has exited.")
        if message.unity_output.HasField("rl_initialization_output"):  # it announces a behavior
            self._update_behavior_specs(self._stock_output())
        self._side_channel_manager.process_side_channel_message(message.unity_output.rl_output.side_channel)
        return self._decode(message)

    def _decode(self, message: Any) -> tuple[AgentSteps, AgentSteps]:
        name = self.only_behavior()
        try:
            return wire.decode(message.unity_output.rl_output.agentInfos[name].value, self._layout)
        except wire.InvalidObservation:  # ML-Agents' decoder raises a precise error for most causes
            steps_from_proto(self._stock_output().rl_output.agentInfos[name].value, self.behavior_specs[name])
            raise UnityObservationException(f"The agents of {name} do not all have the same sensors.") from None

    def _stock_output(self) -> Any:
        return UnityMessageProto.FromString(self._communicator.request(self._poll_process)).unity_output
