"""The Unity side of the ML-Agents gRPC protocol. The trainer is the server; the player dials it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import grpc
from mlagents_envs.communicator_objects.command_pb2 import QUIT, RESET
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

from builtin_player.step_cost import compute_for

COMMUNICATION_VERSION = "1.5.0"
CARRY_ON = 200


class Closed(Exception):
    """The trainer has ended the conversation."""


@dataclass(frozen=True)
class Behavior:
    name: str
    sensors: Sequence[tuple[str, int]]  # the name and the size of each
    continuous: int
    branches: Sequence[int] = ()


class Step(NamedTuple):
    agent: int
    observation: Sequence[float]  # of each sensor in turn
    reward: float
    done: bool
    truncated: bool = False  # the trainer then keeps the last state's value, where after a termination it is 0


class Reply(NamedTuple):
    reset: bool
    actions: Sequence[Sequence[float]]  # for each step that was not done: its continuous actions, then its branches
    side_channel: bytes


class Trainer:
    def __init__(self, port: int, step_cost_ms: float = 0) -> None:
        self._step_cost_seconds = step_cost_ms / 1000
        channel = grpc.insecure_channel(f"127.0.0.1:{port}", options=[("grpc.enable_http_proxy", 0)])
        self._stub = UnityToExternalProtoStub(channel)
        self._described = False

    def shake_hands(self) -> tuple[int, int]:
        """Returns the seed and the number of areas."""
        message = UnityMessageProto()
        hello = message.unity_output.rl_initialization_output
        hello.name = hello.package_version = "mlagents-bench built-in player"
        hello.communication_version = COMMUNICATION_VERSION
        hello.capabilities.baseRLCapabilities = hello.capabilities.hybridActions = True
        answer = self._call(message).unity_input.rl_initialization_input
        return answer.seed, max(answer.num_areas, 1)

    def await_reset(self) -> bytes:
        """The empty message that ends the handshake. Its answer carries the engine settings."""
        return bytes(self._call(UnityMessageProto()).unity_input.rl_input.side_channel)

    def exchange(self, behavior: Behavior, steps: list[Step]) -> Reply:
        compute_for(self._step_cost_seconds)
        message = UnityMessageProto()
        wire_name = f"{behavior.name}?team=0"
        if not self._described:
            brain = message.unity_output.rl_initialization_output.brain_parameters.add()
            brain.brain_name, brain.is_training = wire_name, True
            brain.action_spec.num_continuous_actions = behavior.continuous
            brain.action_spec.num_discrete_actions = len(behavior.branches)
            brain.action_spec.discrete_branch_sizes.extend(behavior.branches)
            self._described = True
        infos = message.unity_output.rl_output.agentInfos[wire_name].value
        for step in steps:
            info = infos.add(id=step.agent, reward=step.reward, done=step.done, max_step_reached=step.truncated)
            at = 0
            for name, size in behavior.sensors:
                info.observations.add(shape=[size], name=name).float_data.data.extend(step.observation[at : at + size])
                at += size
        answer = self._call(message).unity_input.rl_input
        actions = [(*one.continuous_actions, *one.discrete_actions) for one in answer.agent_actions[wire_name].value]
        return Reply(answer.command == RESET, actions, answer.side_channel)

    def _call(self, message: UnityMessageProto) -> UnityMessageProto:
        message.header.status = CARRY_ON
        try:
            answer = self._stub.Exchange(message)
        except grpc.RpcError as error:  # the trainer stops its server without waiting for our last call
            raise Closed(error.details()) from error
        if answer.header.status != CARRY_ON or answer.unity_input.rl_input.command == QUIT:
            raise Closed
        return answer
