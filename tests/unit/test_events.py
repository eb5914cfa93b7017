"""The event file reader, against TensorBoard's own."""

import random
import struct

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import masked_crc32c
from tensorboard.util import tensor_util

from harness.contract import Goal, GoalRule
from mlagents_bench.collect.crossing import crossing
from mlagents_bench.store import events
from mlagents_bench.store.series import Series
from support import record, write_events


def random_event(generator):
    event = Event(wall_time=generator.uniform(1, 2e9), step=generator.choice([0, generator.randrange(2**40)]))
    for _ in range(generator.randrange(4)):
        value = event.summary.value.add(tag=generator.choice(["a", "報酬/b", "c" * 200]))
        number = generator.choice([0.0, -0.0, np.nan, np.inf, generator.gauss(0, 1e3)])
        match generator.randrange(6):
            case 0:
                value.histo.num = 3
            case 1:
                value.tensor.CopyFrom(tensor_util.make_tensor_proto(generator.choice(["text", [1.0, 2.0]])))
            case 2:
                value.tensor.CopyFrom(tensor_util.make_tensor_proto(generator.choice([np.float32, np.float64])(number)))
            case _:
                value.simple_value = number
    return event


def theirs(path):
    for event in LegacyEventFileLoader(str(path)).Load():
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield value.tag, event.step, event.wall_time, value.simple_value
            elif (
                value.HasField("tensor")
                and (array := tensor_util.make_ndarray(value.tensor)).dtype != object
                and not array.ndim
            ):
                yield value.tag, event.step, event.wall_time, float(array)


def test_the_same_scalars_as_tensorboard_in_whole_and_cut_files(tmp_path):
    generator, total = random.Random(1), 0
    for number in range(120):
        records = [record(random_event(generator).SerializeToString()) for _ in range(generator.randrange(20))]
        content = b"".join(records)
        content = content[: generator.randint(0, len(content))] if number % 2 else content
        (path := tmp_path / f"{number}.tfevents.1").write_bytes(content)
        read = events.read(path, "f")
        np.testing.assert_equal(list(zip(*read.scalars, strict=True)), list(theirs(path)))
        assert (read.problem is None) == (len(content) in np.cumsum([0, *map(len, records)]))
        assert not read.damaged
        total += len(read.scalars.tag)
    assert total > 500


def test_damage_anywhere_is_reported_at_its_record(tmp_path):
    path = write_events(tmp_path / "e.tfevents.1", [("a", step, step, 1) for step in range(1, 4)])
    content = path.read_bytes()
    size = len(record(Event(wall_time=1, file_version="brain.Event:2").SerializeToString()))
    step = (len(content) - size) // 3
    for place in range(size + step, size + 2 * step):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x10]) + content[place + 1 :])
        read = events.read(path, "e")
        assert read.damaged and read.problem.startswith(f"e is damaged: the record at byte {size + step} ")
        assert read.scalars.step.tolist() == [1]


def test_a_record_that_claims_gigabytes_is_refused(tmp_path):
    length = struct.pack("<Q", 8 * 2**30)
    (tmp_path / "e").write_bytes(length + struct.pack("<I", masked_crc32c(length)))
    assert "above the limit of 268,435,456" in events.read(tmp_path / "e", "e").problem


@pytest.mark.parametrize("target", [0.95, 1, -0.1])
def test_import_and_the_harness_agree_on_the_goal(target):
    generator = np.random.default_rng(2)
    for _ in range(200):
        values = generator.integers(-20, 21, 8) / 20
        goal = GoalRule(Goal(tag="r", reward=target))
        for step, value in enumerate(values):
            goal.observe(step, 0, {"r": value})
        stored = Series(["r"] * 8, np.arange(8), np.zeros(8), values.astype(np.float32).astype(float))
        assert crossing(stored, target) == goal.crossing
