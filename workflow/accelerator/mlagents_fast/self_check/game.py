"""A synthetic game. It ignores its actions, so that it gives each trainer the same messages."""

from __future__ import annotations

import io
import itertools
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import grpc
from mlagents.trainers.demo_loader import write_demo
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.communicator_objects.observation_pb2 import PNG
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.rpc_utils import process_pixels
from PIL import Image

AGENTS = 4  # of each team
EPISODE_END_CHANCE = 0.1
DEMONSTRATION_STEPS = 24
STATUS_OK = 200
CAMERA_SHAPE = [3, 3, 3]  # it is valid whether the channels come first or last
CAMERA_VALUES = math.prod(CAMERA_SHAPE)


class Team(NamedTuple):
    """The agents of one behavior that play together."""

    behavior_id: str  # such as "ppo?team=0"
    has_camera: bool
    group_id: int = 0  # 0 if they form no group


def _brain_parameters(team: Team) -> Any:
    actions = {"num_continuous_actions": 2, "num_discrete_actions": 1, "discrete_branch_sizes": [3]}
    return BrainParametersProto(brain_name=team.behavior_id, is_training=True, action_spec=actions)


def _png(pixels: bytes) -> bytes:
    picture = io.BytesIO()
    Image.frombytes("RGB", (3, 3), pixels).save(picture, "PNG")
    return picture.getvalue()


@lru_cache(maxsize=None)
def _mlagents_reads_png() -> bool:
    """Its reader fails with Pillow 13, in both trainers alike. A game that sends no PNG still takes the fast path."""
    try:
        process_pixels(_png(bytes(CAMERA_VALUES)), 3)
    except Exception:
        return False
    return True


def _fill_agent_info(info: Any, team: Team, generator: random.Random) -> None:
    info.reward = generator.uniform(-1, 1)
    info.action_mask.extend([False, generator.random() < 0.3, False])
    info.observations.add(shape=[5]).float_data.data.extend([generator.gauss(0.5, 2) for _ in range(5)])
    if team.group_id:
        info.group_id = team.group_id
        info.group_reward = generator.random()
    if team.has_camera:
        pixels = bytes(generator.randrange(256) for _ in range(CAMERA_VALUES))
        if _mlagents_reads_png():
            info.observations.add(shape=CAMERA_SHAPE, compression_type=PNG, compressed_data=_png(pixels))
        else:
            info.observations.add(shape=CAMERA_SHAPE).float_data.data.extend([value / 255 for value in pixels])


def messages(teams: Sequence[Team]) -> Iterator[Any]:
    """Yields the game's UnityMessageProtos without end: two for the handshake, and then one for each step."""
    hello = UnityMessageProto(header={"status": STATUS_OK})
    hello.unity_output.rl_initialization_output.communication_version = UnityEnvironment.API_VERSION
    hello.unity_output.rl_initialization_output.capabilities.baseRLCapabilities = True
    yield hello
    yield UnityMessageProto(header={"status": STATUS_OK})

    generator = random.Random(0)
    for step in itertools.count():
        message = UnityMessageProto(header={"status": STATUS_OK})
        for number, team in enumerate(teams):
            if step == 0:
                message.unity_output.rl_initialization_output.brain_parameters.extend([_brain_parameters(team)])
            infos = message.unity_output.rl_output.agentInfos[team.behavior_id].value
            for agent in range(number * AGENTS, (number + 1) * AGENTS):
                if step > 0 and generator.random() < EPISODE_END_CHANCE:
                    last = infos.add(id=agent, done=True, max_step_reached=generator.random() < 0.5)
                    _fill_agent_info(last, team, generator)
                _fill_agent_info(infos.add(id=agent), team, generator)
        yield message


def write_demonstration(path: str, team: Team) -> None:
    """Writes a .demo file of random play, for GAIL and behavioral cloning."""
    generator = random.Random(1)
    pairs = [AgentInfoActionPairProto() for _ in range(DEMONSTRATION_STEPS)]
    for pair in pairs:
        _fill_agent_info(pair.agent_info, team, generator)
        pair.action_info.continuous_actions.extend([generator.uniform(-1, 1), generator.uniform(-1, 1)])
        pair.action_info.discrete_actions.append(generator.choice([0, 2]))
    write_demo(path, DemonstrationMetaProto(api_version=1, number_steps=len(pairs)), _brain_parameters(team), pairs)


def play_over_grpc(teams: Sequence[Team], port: int) -> None:
    """Plays against the trainer on that port of loopback, until it says to quit or closes the port."""
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", options=[("grpc.enable_http_proxy", 0)])
    with suppress(grpc.RpcError), channel:
        exchange = UnityToExternalProtoStub(channel).Exchange
        for message in messages(teams):
            if exchange(message).header.status != STATUS_OK:
                return


class InProcessCommunicator:
    """Plays against the stock trainer in place of its gRPC server, which would listen on every interface."""

    def __init__(self, teams: Sequence[Team]) -> None:
        self._messages = messages(teams)

    def initialize(self, *_: object, **__: object) -> Any:
        """Returns the game's first message, and drops its second, as ML-Agents' communicator does."""
        hello = next(self._messages)
        next(self._messages)
        return hello.unity_output

    def exchange(self, *_: object, **__: object) -> Any:
        """Returns the game's next step."""
        return next(self._messages).unity_output

    def close(self) -> None:
        """There is nothing to close."""
