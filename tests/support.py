"""What the tests share: studies on disk, event files, and the real command line."""

import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import masked_crc32c

from mlagents_bench import assets, importing
from mlagents_bench.report import tables

TESTS = Path(__file__).parent
BIN = Path(sys.executable).parent
MATCHING = TESTS / "players" / "matching"
ROLLERBALL = {"environment": {"example": "rollerball"}, "trainer": str(assets.CONFIG / "trainers" / "rollerball.yaml")}
MATCH = {
    "hyperparameters": {"batch_size": 64, "buffer_size": 128, "learning_rate": 0.01, "num_epoch": 1},
    "network_settings": {"hidden_units": 16, "num_layers": 1},
    "summary_freq": 200,
}
# With eight areas, these learn environments/cue_env.py in about 1,100 steps.
CUE = {
    "hyperparameters": {"batch_size": 64, "buffer_size": 128, "learning_rate": 0.01, "num_epoch": 3},
    "network_settings": {"hidden_units": 16, "num_layers": 1},
    "reward_signals": {"extrinsic": {"gamma": 0.5}},
    "summary_freq": 80,
}
OWN = TESTS / "environments" / "spaces_env.py"
DQN = {"trainer.trainer_type": "tf_agents_dqn"}
HOST = {"label": "Test CPU, 8 cores, 16 threads", "cores": 8, "threads": 16, "virtual": False, "mixed_cores": False}
HOST |= {"memory_gb": 64, "kernel": "Linux 6"}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), encoding="utf-8")
    return path


def rollerball(folder, name="study", **keys):
    return write(folder / f"{name}.yaml", ROLLERBALL | {"configurations": {"plain": {}}} | keys)


def matching(folder, name="study", settings=None, **keys):
    write(folder / "trainer.yaml", settings or {"behaviors": {"Match": MATCH}})
    study = {"environment": {"build": str(MATCHING)}, "trainer": "trainer.yaml", "seeds": 1, "budget": {"steps": 400}}
    return write(folder / f"{name}.yaml", study | {"configurations": {"plain": {}}} | keys)


def gymnasium(folder, environment, **keys):
    return matching(folder, settings={"default_settings": MATCH}, environment=environment, **keys)


def start(folder, *arguments, env=None, program="mlagents-bench"):
    return subprocess.Popen(
        [BIN / program, *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    )


def finish(process, status, seconds=1500):
    try:
        output = process.communicate(timeout=seconds)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def cli(folder, *arguments, status=0, seconds=1500, **options):
    return finish(start(folder, *arguments, **options), status, seconds)


def portable_cli(folder, *arguments, **options):
    return cli(folder, TESTS / "portable.py", *arguments, program=sys.executable, env={"PYTHONUTF8": "1"}, **options)


def in_runs(folder, pattern="trainer/*/*.tfevents.*"):
    """For polling while a command runs. rglob would trip over the workflow's folders as they come and go."""
    return list(folder.glob(f"results/study/runs/*/*/{pattern}"))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def table(folder, name="runs", study="study", results="results"):
    return pd.read_csv(folder / results / study / f"{name}.csv")


def record(payload):
    header = struct.pack("<Q", len(payload))
    return header + struct.pack("<I", masked_crc32c(header)) + payload + struct.pack("<I", masked_crc32c(payload))


def write_events(path, scalars, start=1000.0):
    """`scalars` holds (tag, step, seconds after the start, value)."""
    events = [Event(wall_time=start, file_version="brain.Event:2")]
    for tag, step, seconds, value in scalars:
        events.append(Event(wall_time=start + seconds, step=step))
        events[-1].summary.value.add(tag=tag, simple_value=value)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(record(event.SerializeToString()) for event in events))
    return path


def import_runs(paths, name, goal, tag, group, results, **options):
    """`import` without its report."""
    read = importing.read(paths, importing.Options(name, goal, tag, group, **options), results)
    tables.replace(results / read.manifest.name, read)
