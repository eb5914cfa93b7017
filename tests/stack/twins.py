"""Usage: twins.py FOLDER CASES_JSON. Trains each case with both trainers, from one seed, against the scripted player.

Prints, for each case and each thing that the two should share, how many numbers were compared and how far apart they
are: the largest difference, over the largest magnitude in that array.
"""

import json
import multiprocessing
import pickle
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.buffer import BufferKey, ObservationKeyPrefix, RewardSignalUtil
from mlagents.trainers.ppo.trainer import PPOTrainer
from mlagents.trainers.sac.trainer import SACTrainer
from mlagents.trainers.stats import StatsReporter, StatsWriter
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.side_channel import DefaultTrainingAnalyticsSideChannel

from harness.loopback import listen_on_loopback
from harness.system.ports import free_ports
from mlagents_fast import command
from mlagents_fast.learners.adam import FlatAdam
from mlagents_fast.learners.ppo import FastPPO
from mlagents_fast.learners.sac import FastSAC

PLAYER = Path(__file__).parents[1] / "players" / "scripted" / "player"
ANALYTICS = DefaultTrainingAnalyticsSideChannel.CHANNEL_ID.bytes_le
FIRST_STEPS = 6  # of the optimizers
seen = defaultdict(dict)


def record(kind, name, value):
    """Records an array to compare. Arrays of the same name are numbered in order."""
    seen[kind][f"{name} {sum(key.startswith(f'{name} ') for key in seen[kind])}"] = np.array(value, np.float64)


class StatsRecorder(StatsWriter):
    def write_stats(self, category, values, step):
        for tag, summary in values.items():
            record("statistics", f"{category} {step} {tag} {summary.aggregation_method}", summary.full_dist)


def before(owner, name, hook):
    """Patches a method, so that `hook` is called first."""
    method = getattr(owner, name)

    def patched(self):
        hook(self)
        return method(self)

    setattr(owner, name, patched)


def buffer_of(trainer):
    """Returns either trainer's buffer under ML-Agents' keys."""
    if isinstance(trainer, FastSAC):
        return trainer.update_buffer.stock_batch(np.array(trainer.update_buffer))
    if isinstance(trainer, FastPPO):
        return trainer.stock_batch(np.array(trainer.update_buffer))
    return trainer.update_buffer


def record_buffer(trainer):
    buffer, name, is_ppo = buffer_of(trainer), trainer.brain_name, isinstance(trainer, PPOTrainer)
    if not is_ppo and trainer.get_step in recorded_steps:
        return
    recorded_steps.add(trainer.get_step)
    sensors = range(len(trainer.policy.behavior_spec.observation_specs))
    keys = [BufferKey.CONTINUOUS_ACTION, BufferKey.DISCRETE_ACTION, BufferKey.ACTION_MASK, BufferKey.DONE]
    keys += [BufferKey.ENVIRONMENT_REWARDS, BufferKey.GROUP_REWARD]
    keys += [(ObservationKeyPrefix.OBSERVATION, number) for number in sensors]
    if is_ppo:
        keys += [BufferKey.CONTINUOUS_LOG_PROBS, BufferKey.DISCRETE_LOG_PROBS]
        for key in (BufferKey.ADVANTAGES, RewardSignalUtil.returns_key("extrinsic")):
            record("advantages", f"{name} {key}", list(buffer[key]))
    else:
        keys += [(ObservationKeyPrefix.NEXT_OBSERVATION, number) for number in sensors]
    for key in keys:
        record("trajectories", f"{name} {key}", list(buffer[key]))


recorded_steps = set()


def record_gradients(optimizer):
    if len(seen["gradients"]) < FIRST_STEPS:
        weights = [weight for weight in optimizer.param_groups[0]["params"] if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        record("gradients", "step", torch.cat([gradient.flatten() for gradient in gradients]).numpy())


def record_outputs(folder):
    """Records what a finished run left: checkpoints, models, its answers to the player, and its status file."""
    for path in sorted(folder.glob("run/*/checkpoint.pt")):
        for module, state in torch.load(path).items():
            if "param_groups" in state:
                record("optimizer", f"{path.parent.name} {module} lr", state["param_groups"][0]["lr"])
                for key in ("step", "exp_avg", "exp_avg_sq"):
                    used = [one for _, one in sorted(state["state"].items()) if one["exp_avg_sq"].any()]
                    record(
                        "optimizer", f"{path.parent.name} {module} {key}", torch.cat([o[key].flatten() for o in used])
                    )
            else:
                for key, value in state.items():
                    if "normalizer" in key:
                        record("normalizers", f"{path.parent.name} {module} {key}", value)
                weights = [value.flatten() for key, value in state.items() if "normalizer" not in key]
                record("weights", f"{path.parent.name} {module}", torch.cat(weights))
    for path in sorted(folder.glob("run/*.onnx")):
        model, session = onnx.load(path), onnxruntime.InferenceSession(str(path))
        shapes = {one.name: one.shape for one in session.get_inputs()}
        outputs = {one.name: len(one.shape) for one in session.get_outputs()}
        feed = {name: np.ones([1, *shape[1:]], np.float32) for name, shape in shapes.items()}
        answers = session.run([name for name in outputs if name.startswith("deterministic")], feed)
        record("model", f"{path.name} {shapes} {outputs} {model.opset_import}", np.hstack(answers))
    for line in (folder / "answers").read_text().split():
        given = UnityMessageProto.FromString(bytes.fromhex(line)).unity_input
        for name, actions in sorted(given.rl_input.agent_actions.items()):
            for field in ("vector_actions_deprecated", "continuous_actions", "discrete_actions"):
                sent[name, field] += [number for action in actions.value for number in getattr(action, field)]
            sent[name, "agents"].append(len(actions.value))
        sent["all", "commands"].append(given.rl_input.command)
        rest = given.rl_input.side_channel
        while rest:  # the analytics hold the port and the results folder, which differ
            end = 20 + int.from_bytes(rest[16:20], "little")
            sent["all", "side channels"] += rest[: 16 if rest.startswith(ANALYTICS) else end]
            rest = rest[end:]
        sent["all", "handshake"] += given.rl_initialization_input.SerializeToString()
    for key, numbers in sent.items():
        record("answers", str(key), numbers)
    status = json.loads((folder / "run" / "run_logs" / "training_status.json").read_text())
    for name, entry in status.items():
        steps = [checkpoint["steps"] for checkpoint in entry.get("checkpoints", ())]
        record("status", f"{name} {sorted(entry)}", [*steps, entry.get("lesson_num", 0)])


sent = defaultdict(list)


def train(folder, case, fast):
    folder.mkdir(parents=True)
    sys.stdout = (folder / "out").open("w")
    (folder / "trainer.yaml").write_text(json.dumps(case["settings"]))
    listen_on_loopback()
    if fast:
        command.install()
    for trainer in (PPOTrainer, SACTrainer, FastPPO):
        before(trainer, "_update_policy", record_buffer)
    for optimizer in (torch.optim.Adam, FlatAdam):
        before(optimizer, "step", record_gradients)
    StatsReporter.add_writer(StatsRecorder())
    with free_ports(1) as port:
        arguments = [folder / "trainer.yaml", "--env", PLAYER, "--base-port", port, "--seed", 7, "--run-id", "run"]
        arguments += ["--results-dir", folder, "--env-args", "--answers", folder / "answers"]
        learn.run_cli(learn.parse_command_line([*map(str, arguments), "--game", json.dumps(case["game"])]))
    record_outputs(folder)
    (folder / "seen").write_bytes(pickle.dumps(dict(seen)))


def gap(ours, theirs):
    """Returns how many numbers were compared, their largest relative difference, and the array that has it."""
    if ours.keys() != theirs.keys():
        return {"numbers": 0, "gap": 1, "at": sorted(ours.keys() ^ theirs.keys())[:3]}
    gaps = {
        name: np.abs(ours[name] - value).max() / max(np.abs(value).max(), 1e-6)
        if ours[name].shape == value.shape
        else 1
        for name, value in theirs.items()
        if value.size or ours[name].size
    }
    worst = max(gaps, key=gaps.get)
    return {"numbers": sum(value.size for value in theirs.values()), "gap": float(gaps[worst]), "at": worst}


found = {}
for name, case in json.loads(sys.argv[2]).items():
    folders = [Path(sys.argv[1], name, side) for side in ("stock", "fast")]
    both = [multiprocessing.Process(target=train, args=(folder, case, fast)) for fast, folder in enumerate(folders)]
    for process in both:
        process.start()
    for process in both:
        process.join()
        assert process.exitcode == 0, name
    stock, fast = (pickle.loads((folder / "seen").read_bytes()) for folder in folders)
    found[name] = {kind: gap(fast.get(kind, {}), stock[kind]) for kind in stock if stock[kind]}
print(json.dumps(found))
