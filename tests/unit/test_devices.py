"""The factor `device`, with a double of nvidia-smi."""

import os
from pathlib import Path

import pytest

from linux_support import planned
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.commands.init import init
from mlagents_bench.execution.launcher import job_for
from mlagents_bench.report.train_command import train_command
from mlagents_bench.runtimes import apptainer, docker, slurm
from mlagents_bench.system import host
from refusals import refusal_of
from support import DQN, MATCHING, gymnasium, rollerball, write

BOTH = {"cpu": {}, "gpu": {"device": "cuda"}}


@pytest.fixture(autouse=True)
def gpus(tmp_path, monkeypatch):
    """Yields a function that sets what nvidia-smi prints. At first it lists no GPU."""

    def install(listed):
        write(tmp_path / "bin" / "nvidia-smi", f"#!/bin/sh\necho '{listed}'").chmod(0o755)
        host.has_gpu.cache_clear()

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    install("No devices were found")
    yield install
    host.has_gpu.cache_clear()


def test_without_a_gpu_cuda_is_not_run_and_naming_the_cpu_changes_no_key(tmp_path):
    made = planned(rollerball(tmp_path, configurations=BOTH | {"said": {"device": "cpu", "stack": "mlagents"}}))
    assert list(made.loaded.setups) == ["cpu", "said"]
    assert "nvidia-smi" in made.manifest.configurations[1].not_run
    assert made.loaded.setups["cpu"].digest == made.loaded.setups["said"].digest


def test_a_gpu_run_gets_the_cuda_stack_and_asks_each_runtime_for_the_gpu(tmp_path, gpus, monkeypatch):
    gpus("GPU 0: A double (UUID: GPU-0)")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,2")
    monkeypatch.setattr(docker, "engine", dict)
    monkeypatch.setattr(docker, "image_id", str)
    made = planned(rollerball(tmp_path, configurations=BOTH, seeds=1), slurm=True)
    for run in made.to_train:
        wanted = run.spec.configuration == "gpu"
        job = job_for(run.setup, "train", tmp_path, tmp_path)
        assert run.setup.stack == ("mlagents-cuda" if wanted else "mlagents")
        assert run.spec.trainer["torch_settings"]["device"] == ("cuda" if wanted else "cpu")
        assert ("--gpus" in docker.RUNTIME.command(job).arguments) == wanted
        command = apptainer.RUNTIME.command(job)
        assert ("--nv" in command.arguments) == wanted
        assert command.environment.get("APPTAINERENV_CUDA_VISIBLE_DEVICES") == ("1,2" if wanted else None)
        assert slurm.for_run(run.spec).get("gpu") == (1 if wanted else None)
        assert not job_for(run.setup, "evaluate", tmp_path, tmp_path).gpu
    commands = [train_command(one, Arm([]), "trainer.yaml").command for one in made.manifest.configurations]
    assert ["--torch-device=cpu" in commands[0], "--torch-device=cuda" in commands[1]] == [True, True]


def test_threaded_training_on_a_gpu_is_run_only_by_the_trainer_that_can(tmp_path, gpus):
    gpus("GPU 0: A double")
    configurations = {"plain": {}, "stock": {"threaded": True}, "fast": {"threaded": True, "accelerate": True}}
    made = planned(rollerball(tmp_path, defaults={"device": "cuda"}, configurations=configurations))
    assert {run.spec.configuration for run in made.to_train} == {"plain", "fast"}


def test_a_device_that_could_not_take_effect_is_refused(tmp_path):
    cpu_stack = rollerball(tmp_path, defaults={"device": "cuda", "stack": "mlagents"})
    assert refusal_of(cpu_stack).key == "configurations.plain.device"
    dqn = gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, defaults=DQN | {"device": "cuda"})
    assert refusal_of(dqn).key == "configurations.plain.device"


@pytest.mark.parametrize(("listed", "device"), [("", "cpu"), ("GPU 0: A double", "cuda")])
def test_init_takes_a_trainer_file_that_says_cuda(tmp_path, gpus, listed, device):
    gpus(listed)
    trainer = write(tmp_path / "t.yaml", "default_settings: {}\ntorch_settings: {device: 'cuda:0'}")
    made = planned(Path(init(tmp_path / "bench", MATCHING, trainer)[0]))
    assert {run.spec.trainer["torch_settings"]["device"] for run in made.to_train} == {device}
