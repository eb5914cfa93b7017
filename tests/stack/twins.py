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
from mlagents_fast.adam import FlatAdam
from mlagents_fast.ppo import FastPPO
from mlagents_fast.sac import FastSAC

PLAYER = Path(__file__).parents[1] / "players" / "scripted" / "player"
ANALYTICS = DefaultTrainingAnalyticsSideChannel.CHANNEL_ID.bytes_le
FIRST_STEPS = 6  # of the optimizers
seen = defaultdict(dict)


def note(kind, name, value):
    seen[kind][f"{name} {sum(key.startswith(f'{name} ') for key in seen[kind])}"] = np.array(value, np.float64)


class Listener(StatsWriter):
    def write_stats(self, category, values, step):
        for tag, summary in values.items():
            note("statistics", f"{category} {step} {tag} {summary.aggregation_method}", summary.full_dist)


def before(owner, name, hook):
    method = getattr(owner, name)
    setattr(owner, name, lambda self: (hook(self), method(self))[1])


def buffer_of(trainer):
    if isinstance(trainer, FastSAC):
        return trainer.update_buffer._batch(np.array(trainer.update_buffer))
    if not isinstance(trainer, FastPPO):
        return trainer.update_buffer
    rows, layout = np.array(trainer.update_buffer), trainer.layout
    return layout.batch(rows) | {
        BufferKey.CONTINUOUS_LOG_PROBS: rows[:, layout.continuous_log_probs],
        BufferKey.DISCRETE_LOG_PROBS: rows[:, layout.discrete_log_probs],
        BufferKey.ADVANTAGES: rows[:, layout.advantage],
        RewardSignalUtil.returns_key("extrinsic"): rows[:, layout.target],
    }


def note_buffer(trainer):
    buffer, name, is_ppo = buffer_of(trainer), trainer.brain_name, isinstance(trainer, PPOTrainer)
    if not is_ppo and trainer.get_step in noted:
        return
    noted.add(trainer.get_step)
    sensors = range(len(trainer.policy.behavior_spec.observation_specs))
    keys = [BufferKey.CONTINUOUS_ACTION, BufferKey.DISCRETE_ACTION, BufferKey.ACTION_MASK, BufferKey.DONE]
    keys += [BufferKey.ENVIRONMENT_REWARDS, BufferKey.GROUP_REWARD]
    keys += [(ObservationKeyPrefix.OBSERVATION, number) for number in sensors]
    if is_ppo:
        keys += [BufferKey.CONTINUOUS_LOG_PROBS, BufferKey.DISCRETE_LOG_PROBS]
        for key in (BufferKey.ADVANTAGES, RewardSignalUtil.returns_key("extrinsic")):
            note("advantages", f"{name} {key}", list(buffer[key]))
    else:
        keys += [(ObservationKeyPrefix.NEXT_OBSERVATION, number) for number in sensors]
    for key in keys:
        note("trajectories", f"{name} {key}", list(buffer[key]))


noted = set()


def note_gradients(optimizer):
    if len(seen["gradients"]) < FIRST_STEPS:
        weights = [weight for weight in optimizer.param_groups[0]["params"] if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        note("gradients", "step", torch.cat([gradient.flatten() for gradient in gradients]).numpy())


def note_outputs(folder):
    for path in sorted(folder.glob("run/*/checkpoint.pt")):
        for module, state in torch.load(path).items():
            if "param_groups" in state:
                note("optimizer", f"{path.parent.name} {module} lr", state["param_groups"][0]["lr"])
                for key in ("step", "exp_avg", "exp_avg_sq"):
                    used = [one for _, one in sorted(state["state"].items()) if one["exp_avg_sq"].any()]
                    note("optimizer", f"{path.parent.name} {module} {key}", torch.cat([o[key].flatten() for o in used]))
            else:
                for key, value in state.items():
                    if "normalizer" in key:
                        note("normalizers", f"{path.parent.name} {module} {key}", value)
                weights = [value.flatten() for key, value in state.items() if "normalizer" not in key]
                note("weights", f"{path.parent.name} {module}", torch.cat(weights))
    for path in sorted(folder.glob("run/*.onnx")):
        model, session = onnx.load(path), onnxruntime.InferenceSession(str(path))
        shapes = {one.name: one.shape for one in session.get_inputs()}
        outputs = {one.name: len(one.shape) for one in session.get_outputs()}
        feed = {name: np.ones([1, *shape[1:]], np.float32) for name, shape in shapes.items()}
        answers = session.run([name for name in outputs if name.startswith("deterministic")], feed)
        note("model", f"{path.name} {shapes} {outputs} {model.opset_import}", np.hstack(answers))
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
        note("answers", str(key), numbers)
    status = json.loads((folder / "run" / "run_logs" / "training_status.json").read_text())
    for name, entry in status.items():
        steps = [checkpoint["steps"] for checkpoint in entry.get("checkpoints", ())]
        note("status", f"{name} {sorted(entry)}", [*steps, entry.get("lesson_num", 0)])


sent = defaultdict(list)


def train(folder, case, fast):
    folder.mkdir(parents=True)
    sys.stdout = (folder / "out").open("w")
    (folder / "trainer.yaml").write_text(json.dumps(case["settings"]))
    listen_on_loopback()
    if fast:
        command.install()
    for trainer in (PPOTrainer, SACTrainer, FastPPO):
        before(trainer, "_update_policy", note_buffer)
    for optimizer in (torch.optim.Adam, FlatAdam):
        before(optimizer, "step", note_gradients)
    StatsReporter.add_writer(Listener())
    with free_ports(1) as port:
        arguments = [folder / "trainer.yaml", "--env", PLAYER, "--base-port", port, "--seed", 7, "--run-id", "run"]
        arguments += ["--results-dir", folder, "--env-args", "--answers", folder / "answers"]
        learn.run_cli(learn.parse_command_line([*map(str, arguments), "--game", json.dumps(case["game"])]))
    note_outputs(folder)
    (folder / "seen").write_bytes(pickle.dumps(dict(seen)))


def gap(ours, theirs):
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
