"""Between the protocol's messages and arrays.

On the wire, a list of floats or of booleans is one run of bytes. So these are ML-Agents' own messages with such lists
declared as bytes, and no number ever becomes a Python object.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from mlagents_envs.communicator_objects.command_pb2 import STEP
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.rpc_utils import _observation_to_np_array

from mlagents_fast.layout import Array, Layout

CARRY_ON, STOP = 200, 400
AS_BYTES = {
    "FloatData": ("data",),
    "AgentInfoProto": ("action_mask",),
    "AgentActionProto": ("vector_actions_deprecated", "continuous_actions"),
}


def _retype(messages: Iterable[Any]) -> None:
    for message in messages:
        _retype(message.nested_type)
        for field in message.field:
            if field.name in AS_BYTES.get(message.name, ()):
                field.type, field.label = field.TYPE_BYTES, field.LABEL_OPTIONAL


def _retyped_files(file: Any) -> dict[str, Any]:
    """Copies of a .proto file's descriptor and of all that it imports, by name."""
    copies = {}
    for imported in file.dependencies:
        copies.update(_retyped_files(imported))
    copies[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    _retype(copies[file.name].message_type)
    return copies


_files = _retyped_files(UnityMessageProto.DESCRIPTOR.file)
Message = message_factory.GetMessages(list(_files.values()))[UnityMessageProto.DESCRIPTOR.full_name]
FAREWELL = Message(header={"status": STOP}).SerializeToString()


class Odd(Exception):
    """An agent's sensors are not those of its behavior, or a number is not finite."""


class Agents(NamedTuple):
    agent_id: list[int]
    observations: Array  # a row for each
    infos: list[Any]


NOBODY = Agents([], np.empty((0, 0), np.float32), [])


def decode(infos: Iterable[Any], layout: Layout) -> tuple[Agents, Agents]:
    """Those who ask for a decision, and those whose episode has ended."""
    asking, ended = list[Any](), list[Any]()
    for info in infos:
        (ended if info.done else asking).append(info)
    return _agents(asking, layout), _agents(ended, layout)


def _agents(infos: list[Any], layout: Layout) -> Agents:
    if not infos:
        return NOBODY
    observations = np.frombuffer(_observation_bytes(infos, layout), "<f4").reshape(len(infos), -1)
    rewards = sum([info.reward + info.group_reward for info in infos])
    if not math.isfinite(np.add.reduce(observations, None) + rewards):
        raise Odd
    return Agents([info.id for info in infos], observations, infos)


def _observation_bytes(infos: list[Any], layout: Layout) -> bytes:
    """Joins all observations, after ML-Agents' checks: the size of every sensor, and the shape of a visual one.

    The total size would not do. Unity sorts sensors by name, so two prefabs can send the same ones in another order.
    """
    agents = [info.observations for info in infos]
    if set(map(len, agents)) != {len(layout.shapes)}:
        raise Odd
    for number, shape in layout.visual_shapes.items():
        if any(list(sensors[number].shape) != shape for sensors in agents):
            raise Odd
    parts = [sensor.float_data.data or _picture(sensor) for sensors in agents for sensor in sensors]
    if list(map(len, parts)) != layout.sensor_bytes * len(agents):
        raise Odd
    return b"".join(parts)


def _picture(sensor: Any) -> bytes:
    return _observation_to_np_array(sensor).astype("<f4").tobytes() if sensor.compression_type else b""


def allowed(infos: list[Any], size: int) -> Array:
    """As in ML-Agents, a mask of another size masks nothing."""
    masks = [mask if len(mask := info.action_mask) == size else bytes(size) for info in infos]
    return ~np.frombuffer(b"".join(masks), bool).reshape(len(infos), size)


def encode(actions: Mapping[str, tuple[Array, Array]], side_channel: bytes, command: int = STEP) -> bytes:
    """`actions` holds each behavior's continuous and discrete ones, a row for each agent that asked."""
    message = Message()
    message.header.status = CARRY_ON
    answer = message.unity_input.rl_input
    answer.command, answer.side_channel = command, side_channel
    for name, (continuous, discrete) in actions.items():
        add, size = answer.agent_actions[name].value.add, 4 * continuous.shape[1]
        if discrete.size:
            for row, chosen in zip(np.hstack([continuous, discrete]).astype("<f4"), discrete.tolist(), strict=True):
                both = row.tobytes()
                add(vector_actions_deprecated=both, continuous_actions=both[:size], discrete_actions=map(int, chosen))
        else:
            data = continuous.astype("<f4", copy=False).tobytes()
            for number in range(len(continuous)):
                own = data[number * size : (number + 1) * size]
                add(vector_actions_deprecated=own, continuous_actions=own)
    return bytes(message.SerializeToString())
