"""Both trainers, a study, a search and `train`, on a real NVIDIA GPU."""

import json
import re
import signal

import pytest
import test_twins as twins

from accelerator_support import PPO, finish_trainer, learn, start_trainer, summaries
from linux_support import in_stack
from mlagents_bench.study.dotted import merge
from support import MATCHING, cli, matching, table, wait_for
from train_support import Training

pytestmark = pytest.mark.gpu
CASES = twins.USUAL | twins.RARER | twins.FEATURES
LARGE = merge(PPO, {"network_settings": {"hidden_units": 1024, "num_layers": 3}})
LARGE["hyperparameters"] = {"batch_size": 2048, "buffer_size": 4096}
NO_GPU = ("env", "CUDA_VISIBLE_DEVICES=-1")


@pytest.fixture
def compare(tmp_path, cuda_stack, monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")  # cuDNN would otherwise round to 10 bits
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # twins.py forks after ML-Agents has looked for a GPU
    return lambda cases, *sides: in_stack("twins.py", tmp_path, json.dumps(cases), json.dumps(sides), stack=cuda_stack)


@pytest.mark.parametrize("name", CASES)
def test_both_trainers_learn_the_same_there(compare, name):
    case = {name: CASES[name]}
    twins.assert_twins_agree(case, compare(case, {"fast": False, "device": "cuda"}, {"fast": True, "device": "cuda"}))


@pytest.mark.parametrize("name", CASES)
def test_work_that_moves_there_gives_what_it_gives_on_the_cpu(compare, name):
    found = compare({name: CASES[name]}, {"fast": True, "spare": "cpu"}, {"fast": True, "spare": "cuda"})
    for gaps in found.values():
        assert all(gaps[kind]["numbers"] for kind in ("weights", "optimizer", "statistics", "answers", "model"))
        assert not {kind: one for kind, one in gaps.items() if not one["gap"] <= twins.TOLERANCE}


@pytest.mark.parametrize("device", [[], ["--torch-device=cpu"], ["--torch-device=cuda"]], ids=["any", "cpu", "cuda"])
@pytest.mark.parametrize("how", ["plain", "threaded", "adaptive"])
def test_it_learns_and_goes_on_where_there_is_no_gpu(tmp_path, cuda_stack, device, how):
    flags = ["--seed=1", "--num-areas=4", *["--adaptive"] * (how == "adaptive")]
    options = {"settings": PPO | {"threaded": how == "threaded"}, "stack": cuda_stack}
    status, log, saved, left = learn(tmp_path, "fast", *flags, *device, steps=4000, **options)
    assert (status, saved, left) == (0, True, False), log
    assert summaries(log)[4000] > 0.8
    status, log, _, _ = learn(tmp_path, "fast", *flags, "--resume", steps=4600, wrapper=NO_GPU, **options)
    assert status == 0, log
    assert min(summaries(log)) > 4000 and min(summaries(log).values()) > 0.8


def test_a_large_networks_updates_move_there_and_ctrl_c_saves_them(tmp_path, cuda_stack):
    flags = [f"--env={MATCHING}/player", "--num-areas=32"]
    process = start_trainer(tmp_path, "fast", *flags, settings=LARGE, stack=cuda_stack)
    wait_for(lambda: "Step: 10000." in (tmp_path / "log").read_text() or process.poll() is not None, 300)
    process.send_signal(signal.SIGINT)
    status, log, saved, left = finish_trainer(process, tmp_path)
    assert (status, saved, left) == (0, True, False), log
    assert re.search(r"a minibatch of Match takes .* so it runs on cuda", log), log


def test_train_uses_it_when_asked(tmp_path, cuda_stack):
    flags = [f"--env={MATCHING}/player", "--torch-device=cuda"]
    with Training(tmp_path, "train", PPO | {"max_steps": 2000}, *flags) as training:
        training.finish()
    assert summaries(training.log)[2000] > 0.8
    assert b"cuda:0" in (training.results / "Match" / "checkpoint.pt").read_bytes()


def test_a_study_compares_the_devices_and_starts_on_the_cpu_from_a_gpus_checkpoint(tmp_path, local_stack, cuda_stack):
    fast = {"device": "cuda", "accelerate": True}
    devices = {"cpu": {}, "gpu": {"device": "cuda"}, "fast": fast, "threaded": fast | {"threaded": True}}
    keys = {"goal": {"reward": 0.8}, "budget": {"steps": 20_000}, "evaluation": {"episodes": 20}}
    cli(tmp_path, "run", matching(tmp_path, configurations=devices, **keys), "--runtime", "local")
    runs = table(tmp_path).set_index("configuration")
    assert (runs["outcome"] == "reached").all() and (runs["eval_return"] > 0.6).all()
    assert set(runs["gpu"].dropna().index) == {"gpu", "fast", "threaded"}
    assert runs.at["gpu", "gpu"] in (tmp_path / "results" / "report" / "index.html").read_text()

    learnt = tmp_path / "results" / runs.at["gpu", "path"] / "trainer" / "Match" / "checkpoint.pt"
    warm = {"behaviors": {"Match": PPO | {"init_path": str(learnt)}}}
    trainers = {"stock": {}, "fast": {"accelerate": True}}
    cli(tmp_path, "run", matching(tmp_path, "warm", warm, configurations=trainers), "--runtime", "local")
    assert (table(tmp_path, study="warm")["best_reward"] > 0.7).all()


def test_a_search_tries_it_for_a_large_network(tmp_path, local_stack, cuda_stack):
    settings = {"behaviors": {"Match": LARGE}}
    study = matching(tmp_path, settings=settings, defaults={"areas": 32}, budget={"steps": 20_000})
    cli(tmp_path, "tune", study, "--runtime", "local", "--time", "4m")
    trials = table(tmp_path, "trials", "study-tuned")
    outcomes = set(trials["outcome"][trials["device"] == "cuda"])
    assert outcomes and "failed" not in outcomes
