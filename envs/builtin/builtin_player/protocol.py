"""The Unity side of the ML-Agents gRPC protocol. The trainer is the server; the player dials it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc
from mlagents_envs.communicator_objects.command_pb2 import QUIT, RESET
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

from builtin_player.step_cost import compute_for

COMMUNICATION_VERSION = "1.5.0"
CARRY_ON = 200


class Closed(Exception):
    """The trainer has ended the conversation."""


class TooLarge(Exception):
    """The trainer does not accept a message of this size."""


@dataclass(frozen=True, eq=False)
class Behavior:
    """A behavior as one team has it. Make one object for each, since they are told apart by identity."""

    name: str
    sensors: Sequence[tuple[str, int]]  # the name and the size of each
    continuous: int
    branches: Sequence[int] = ()
    team: int = 0

    @property
    def wire_name(self) -> str:
        return f"{self.name}?team={self.team}"


class Step(NamedTuple):
    agent: int
    observation: Sequence[float]  # of each sensor in turn
    reward: float
    done: bool
    truncated: bool = False  # the trainer then keeps the last state's value, where after a termination it is 0
    forbidden: Sequence[bool] = ()  # the action mask: for each choice of each branch, whether it is not allowed
    group: int = 0  # 0 for an agent that is in no group
    group_reward: float = 0.0


class Reply(NamedTuple):
    reset: bool
    # For each step of a behavior that was not done: its continuous actions, and then its branches.
    actions: Mapping[Behavior, Sequence[Sequence[float]]]
    side_channel: bytes


class Trainer:
    def __init__(self, port: int, step_cost_ms: float = 0) -> None:
        self._step_cost_seconds = step_cost_ms / 1000
        channel = grpc.insecure_channel(f"127.0.0.1:{port}", options=[("grpc.enable_http_proxy", 0)])
        self._stub = UnityToExternalProtoStub(channel)
        self._described: set[Behavior] = set()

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

    def exchange(self, steps: Mapping[Behavior, Sequence[Step]]) -> Reply:
        """Sends the steps, and waits for the actions. As in Unity, a behavior is described with its first step."""
        compute_for(self._step_cost_seconds)
        message = UnityMessageProto()
        for behavior, own_steps in steps.items():
            if behavior not in self._described:
                _describe(behavior, message.unity_output.rl_initialization_output.brain_parameters.add())
                self._described.add(behavior)
            infos = message.unity_output.rl_output.agentInfos[behavior.wire_name].value
            for step in own_steps:
                _add_step(behavior, step, infos)
        answer = self._call(message).unity_input.rl_input
        actions = {}
        for behavior in steps:
            chosen = answer.agent_actions[behavior.wire_name].value
            actions[behavior] = [(*one.continuous_actions, *one.discrete_actions) for one in chosen]
        return Reply(answer.command == RESET, actions, answer.side_channel)

    def _call(self, message: UnityMessageProto) -> UnityMessageProto:
        message.header.status = CARRY_ON
        try:
            answer = self._stub.Exchange(message)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise TooLarge(error.details()) from error
            raise Closed(error.details()) from error  # the trainer stops its server without waiting for our last call
        if answer.header.status != CARRY_ON or answer.unity_input.rl_input.command == QUIT:
            raise Closed
        return answer


def _describe(behavior: Behavior, brain: Any) -> None:
    brain.brain_name, brain.is_training = behavior.wire_name, True
    brain.action_spec.num_continuous_actions = behavior.continuous
    brain.action_spec.num_discrete_actions = len(behavior.branches)
    brain.action_spec.discrete_branch_sizes.extend(behavior.branches)


def _add_step(behavior: Behavior, step: Step, infos: Any) -> None:
    info = infos.add(id=step.agent, reward=step.reward, done=step.done, max_step_reached=step.truncated)
    info.group_id, info.group_reward = step.group, step.group_reward
    if step.forbidden:
        info.action_mask.extend(step.forbidden)
    at = 0
    for name, size in behavior.sensors:
        info.observations.add(shape=[size], name=name).float_data.data.extend(step.observation[at : at + size])
        at += size
