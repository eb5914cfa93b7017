"""Usage: twins.py FOLDER CASES_JSON [SIDES_JSON]. Trains each case twice, from one seed, against the scripted player.

Prints, for each case and each thing that the two should share, how many numbers were compared and how far apart they
are: the largest difference, over the largest magnitude in that array.

A case with `resume` goes on to twice its steps, and each trainer then resumes the run that the other began.

The two sides are the stock trainer and mlagents-fast, unless SIDES_JSON lists two others. In a side, `fast` chooses the
trainer, `device` is its --torch-device, and `spare` is a device to which mlagents-fast moves all that it can.
"""

import json
import multiprocessing
import pickle
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path

import gpu
import numpy as np
import onnx
import onnxruntime
from demonstrations import write_demonstration
from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.buffer import BufferKey, ObservationKeyPrefix, RewardSignalUtil
from mlagents.trainers.stats import StatsReporter, StatsWriter
from mlagents.trainers.trainer.off_policy_trainer import OffPolicyTrainer
from mlagents.trainers.trainer.on_policy_trainer import OnPolicyTrainer
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.side_channel import DefaultTrainingAnalyticsSideChannel

from harness.loopback import listen_on_loopback
from harness.system.ports import free_ports
from mlagents_fast import command, versions
from mlagents_fast.learners.adam import FlatAdam
from mlagents_fast.learners.ppo import PPOLearner
from mlagents_fast.learners.sac import SACLearner
from mlagents_fast.rollout.stock_format import to_stock_batch

PLAYER = Path(__file__).parents[1] / "players" / "scripted" / "player"
ANALYTICS = DefaultTrainingAnalyticsSideChannel.CHANNEL_ID.bytes_le
CHANNELS_LAST = versions.installed_version().startswith("0.")
FIRST_STEPS = 3  # of each optimizer
NOT_A_NUMBER = -12345  # both trainers report NaN for the entropy coefficient of actions that a behavior lacks
seen = defaultdict(dict)
counts = Counter()


def record(kind, name, value):
    """Records an array to compare. Arrays of the same name are numbered in order."""
    counts[kind, name] += 1
    value = value.cpu() if torch.is_tensor(value) else value
    seen[kind][f"{name} {counts[kind, name]}"] = np.nan_to_num(np.array(value, np.float64), nan=NOT_A_NUMBER)


class StatsRecorder(StatsWriter):
    def write_stats(self, category, values, step):
        for tag, summary in values.items():
            # The stock trainer reports the game's own statistics of a reset with the next step, for one team at a time.
            numbers = sorted(summary.full_dist) if tag == "Score" else summary.full_dist
            record("statistics", f"{category} {step} {tag} {summary.aggregation_method}", numbers)


def before(owner, name, hook):
    """Patches a method, so that `hook` is called first."""
    method = getattr(owner, name)

    def patched(self, *arguments):
        hook(self, *arguments)
        return method(self, *arguments)

    setattr(owner, name, patched)


def record_stock_buffer(trainer):
    record_buffer(trainer.brain_name, trainer.get_step, trainer.optimizer, trainer.update_buffer)


def record_fast_buffer(learner, step):
    layout, batch = learner.layout, learner.buffer.gather(np.arange(len(learner.buffer)))
    buffer = to_stock_batch(layout, batch)
    buffer[BufferKey.CONTINUOUS_LOG_PROBS] = batch.rows[:, layout.continuous_log_probs]
    buffer[BufferKey.DISCRETE_LOG_PROBS] = batch.rows[:, layout.discrete_log_probs]
    buffer[BufferKey.ADVANTAGES] = batch.rows[:, layout.advantage]
    buffer[BufferKey.BASELINE_MEMORY] = batch.rows[:, layout.baseline_memory]
    buffer[BufferKey.GROUP_CONTINUOUS_ACTION] = [
        [row[layout.continuous_actions] for row in groupmates] for groupmates in batch.groupmates
    ]
    for stream, signal in enumerate(learner.optimizer.reward_signals):
        buffer[RewardSignalUtil.returns_key(signal)] = batch.rows[:, layout.returns.start + stream]
    record_buffer(learner.add_stat.__self__.category, step, learner.optimizer, buffer)


def record_buffer(name, step, optimizer, buffer):
    """Records either trainer's buffer before an update, from under ML-Agents' keys."""
    if (name, step) in recorded_steps:
        return
    recorded_steps.add((name, step))
    algorithm = optimizer.trainer_settings.trainer_type
    sensors = range(len(optimizer.policy.behavior_spec.observation_specs))
    keys = [BufferKey.CONTINUOUS_ACTION, BufferKey.DISCRETE_ACTION, BufferKey.ACTION_MASK, BufferKey.DONE]
    keys += [BufferKey.ENVIRONMENT_REWARDS, BufferKey.GROUP_REWARD, BufferKey.MASKS]
    keys += [(ObservationKeyPrefix.OBSERVATION, number) for number in sensors]
    if algorithm == "sac":
        keys += [(ObservationKeyPrefix.NEXT_OBSERVATION, number) for number in sensors]
    else:
        keys += [BufferKey.CONTINUOUS_LOG_PROBS, BufferKey.DISCRETE_LOG_PROBS]
        for key in (BufferKey.ADVANTAGES, *map(RewardSignalUtil.returns_key, optimizer.reward_signals)):
            record("advantages", f"{name} {key}", list(buffer[key]))
    for key in keys:
        record("trajectories", f"{name} {key}", list(buffer[key]))
    if optimizer.policy.use_recurrent:
        for key in (BufferKey.MEMORY, BufferKey.CRITIC_MEMORY, *[BufferKey.BASELINE_MEMORY] * (algorithm == "poca")):
            record("memories", f"{name} {key}", list(buffer[key]))
    if algorithm == "poca":
        by_step = buffer[BufferKey.GROUP_CONTINUOUS_ACTION]
        record("groupmates", f"{name} count", [len(actions) for actions in by_step])
        record("groupmates", f"{name} actions", [action for actions in by_step for action in actions])


recorded_steps = set()


def record_gradients(optimizer):
    weights = [weight for weight in optimizer.param_groups[0]["params"] if weight.requires_grad]
    name = f"of {sum(weight.numel() for weight in weights)} weights"
    if counts["gradients", name] < FIRST_STEPS:
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        record("gradients", name, torch.cat([gradient.flatten() for gradient in gradients]))


def record_outputs(folder):
    """Records what a finished run left: checkpoints, models, its answers to the player, and its status file."""
    for path in sorted(folder.glob("run/*/checkpoint.pt")):
        for module, state in torch.load(path).items():
            if "param_groups" in state:
                record("optimizer", f"{path.parent.name} {module} lr", state["param_groups"][0]["lr"])
                for key in ("step", "exp_avg", "exp_avg_sq"):
                    used = [one for _, one in sorted(state["state"].items()) if one["exp_avg_sq"].any()]
                    values = [torch.as_tensor(one[key]).flatten() for one in used]  # before 1.12, `step` is an int
                    record("optimizer", f"{path.parent.name} {module} {key}", torch.cat(values))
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


def train(folder, case, side, resumed):
    folder.mkdir(parents=True)
    sys.stdout = (folder / "out").open("w")
    settings = json.loads(json.dumps(case["settings"]).replace("DEMONSTRATION", str(folder / "a.demo")))
    if "demonstration" in case:
        shapes = case["demonstration"]["shapes"]
        if CHANNELS_LAST:
            shapes = [[*shape[1:], shape[0]] if len(shape) == 3 else shape for shape in shapes]
        write_demonstration(folder / "a.demo", **{**case["demonstration"], "shapes": shapes})
    if resumed:
        shutil.copytree(resumed / "run", folder / "run")
        for behavior in settings["behaviors"].values():
            behavior["max_steps"] *= 2
    (folder / "trainer.yaml").write_text(json.dumps(settings))
    listen_on_loopback()
    if side["fast"]:
        command.install()
    if "spare" in side:
        gpu.move_all_work_to(side["spare"])
    for trainer in (OnPolicyTrainer, OffPolicyTrainer):
        before(trainer, "_update_policy", record_stock_buffer)
    for learner in (PPOLearner, SACLearner):
        before(learner, "update", record_fast_buffer)
    for optimizer in (torch.optim.Adam, FlatAdam):
        before(optimizer, "step", record_gradients)
    StatsReporter.add_writer(StatsRecorder())
    with free_ports(1) as port:
        arguments = [folder / "trainer.yaml", "--env", PLAYER, "--base-port", port, "--seed", 7, "--run-id", "run"]
        arguments += ["--results-dir", folder, *(["--resume"] if resumed else [])]
        arguments += ["--torch-device", side["device"]] if "device" in side else []
        arguments += ["--env-args", "--answers", folder / "answers", "--game", json.dumps(case["game"])]
        arguments += ["--channels-last"] if CHANNELS_LAST else []
        learn.run_cli(learn.parse_command_line(list(map(str, arguments))))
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


def compare(folder, case, resumed=(None, None)):
    """Trains both sides. Returns their folders, and the gap in each kind of number."""
    folders = [folder / "first", folder / "second"]
    both = [multiprocessing.Process(target=train, args=(folders[n], case, SIDES[n], resumed[n])) for n in (0, 1)]
    for process in both:
        process.start()
    for process in both:
        process.join()
        assert process.exitcode == 0, folder.name
    first, second = (pickle.loads((folder / "seen").read_bytes()) for folder in folders)
    return folders, {kind: gap(second.get(kind, {}), first[kind]) for kind in first if first[kind]}


SIDES = [{"fast": False}, {"fast": True}]
if sys.argv[3:]:  # the learners' process imports this file too
    SIDES = json.loads(sys.argv[3])
    gpu.draw_on_the_cpu()
if __name__ == "__main__":
    found = {}
    for name, case in json.loads(sys.argv[2]).items():
        folders, found[name] = compare(Path(sys.argv[1], name), case)
        if case.get("resume"):
            _, found[f"{name}, resumed"] = compare(Path(sys.argv[1], f"{name}-resumed"), case, folders[::-1])
    print(json.dumps(found))
