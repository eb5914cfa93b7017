"""Reads every scalar of a TensorBoard event file. TensorBoard's loaders sample, and stop silently at damage.

A record is its length (8 bytes), the length's checksum (4), an Event, and the Event's checksum (4).
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

from mlagents_bench.collect.schema import Series

PATTERN = "*.tfevents.*"
MOST_RECORD_BYTES = 256 * 2**20
HEADER, FOOTER = struct.Struct("<QI"), struct.Struct("<I")
NUMBERS = (types_pb2.DT_FLOAT, types_pb2.DT_DOUBLE, types_pb2.DT_HALF, types_pb2.DT_INT32, types_pb2.DT_INT64)


class _Cut(Exception):
    """The file ends inside a record, as when its writer was killed."""


class _Damaged(Exception):
    pass


@dataclass(frozen=True)
class EventFile:
    start: float | None  # the wall time of its first record
    scalars: Series  # with wall times for seconds
    problem: str | None = None  # why reading stopped early; the scalars before that place are kept
    damaged: bool = False


def _masked(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _records(file: BinaryIO) -> Iterator[bytes]:
    read, offset = file.read, 0
    lengths: dict[bytes, int] = {}  # a file has few distinct headers, and each is checked once
    while header := read(HEADER.size):
        if (length := lengths.get(header)) is None:
            length = lengths[header] = _length(header, offset)
        payload, footer = read(length), read(FOOTER.size)
        if len(footer) < FOOTER.size:
            raise _Cut(offset)
        if FOOTER.unpack(footer)[0] != _masked(payload):
            raise _Damaged(f"the record at byte {offset} fails its checksum")
        yield payload
        offset += length + HEADER.size + FOOTER.size


def _length(header: bytes, offset: int) -> int:
    if len(header) < HEADER.size:
        raise _Cut(offset)
    length, checksum = HEADER.unpack(header)
    if checksum != _masked(header[:8]):
        raise _Damaged(f"the record at byte {offset} has a damaged length")
    if length > MOST_RECORD_BYTES:
        raise _Damaged(f"the record at byte {offset} claims {length:,} bytes, above the limit of {MOST_RECORD_BYTES:,}")
    return int(length)


def read(path: Path, name: str) -> EventFile:
    """`name` is what messages call the file."""
    tags: list[str] = []
    numbers: list[float] = []
    steps: list[int] = []
    known_tags: dict[str, str] = {}
    start, problem, damaged, parse = None, None, False, Event.FromString
    try:
        with path.open("rb") as file:
            for payload in _records(file):
                event = parse(payload)
                if start is None:
                    start = event.wall_time
                for value in event.summary.value:
                    number = value.simple_value
                    if not (number or value.HasField("simple_value")) and (number := _in_tensor(value)) is None:
                        continue
                    tag = value.tag
                    tags.append(known_tags.setdefault(tag, tag))
                    steps.append(event.step)
                    numbers += event.wall_time, number
    except _Cut as cut:
        problem = f"{name} is cut off in its last record, at byte {cut}; everything before it was read"
    except (_Damaged, DecodeError) as damage:
        problem, damaged = f"{name} is damaged: {damage}", True
    except OSError as error:
        problem, damaged = f"{name} cannot be read: {error.strerror}", True
    times, values = np.array(numbers, float).reshape(-1, 2).T
    return EventFile(start, Series(tags, np.array(steps, np.int64), times, values), problem, damaged)


def _in_tensor(value: Any) -> float | None:
    """TensorFlow 2 writes a scalar as a tensor of no dimensions."""
    if value.tensor.dtype not in NUMBERS or value.tensor.tensor_shape.dim:
        return None
    from tensorboard.util.tensor_util import make_ndarray  # slow to import, and ML-Agents' files never need it

    return float(make_ndarray(value.tensor))
