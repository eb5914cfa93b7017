"""Decides what runs on a GPU, and makes PyTorch create its tensors on the device that was chosen.

ML-Agents puts everything on a GPU as soon as it sees one, although the usual small network is several times slower
there. Unless the user names a device, mlagents-fast starts on the CPU. It then times choosing actions and one
minibatch, and moves each to the GPU only if that is faster.
"""

from __future__ import annotations

import time
from typing import Any, Callable

from mlagents import torch_utils
from mlagents.trainers.settings import TorchSettings
from mlagents.trainers.trainer_controller import TrainerController
from mlagents_envs.logging_util import get_logger

logger = get_logger(__name__)
# On an H200, even the smallest networks took about this long. What a CPU does in less is not tried on the GPU.
GPU_ACTING_SECONDS = 0.002
GPU_MINIBATCH_SECONDS = 0.009
TIMED_CALLS = 4
TIMING_SECONDS = 2  # no more calls are timed after this, once there are two

_device_was_named = True
_spare_gpu: str | None = None


def keep_tensors_on_chosen_device() -> None:
    """Patches ML-Agents to set PyTorch's default device after it reads `--torch-device`, and in each trainer thread.

    Where ML-Agents 1.1.0 sees a GPU, it makes that the default device on import, and `--torch-device cpu` does not undo
    this. And the default device belongs to one thread, so the thread of a plugin's trainer stays on the CPU. Both end
    in "Expected all tensors to be on the same device".
    """
    stock_set_torch_config = torch_utils.set_torch_config
    stock_trainer_update_func = TrainerController.trainer_update_func

    def set_torch_config(settings: TorchSettings) -> None:
        global _device_was_named, _spare_gpu
        _device_was_named, _spare_gpu = settings.device is not None, None
        stock_set_torch_config(settings)
        _set_default_device(torch_utils.default_device())

    def trainer_update_func(controller: TrainerController, trainer: Any) -> None:
        _set_default_device(torch_utils.default_device())
        try:
            stock_trainer_update_func(controller, trainer)
        finally:
            forget_default_device()

    torch_utils.set_torch_config = set_torch_config
    TrainerController.trainer_update_func = trainer_update_func


def _set_default_device(device: Any) -> None:
    """Sets the calling thread's default device. For the CPU it sets none, since any default slows PyTorch's calls."""
    if hasattr(torch_utils.torch, "set_default_device"):  # from PyTorch 2.0
        torch_utils.torch.set_default_device(None if device.type == "cpu" else device)


def forget_default_device() -> None:
    """Must be called before a thread ends. A default that outlives its thread can abort the process as Python exits."""
    _set_default_device(torch_utils.torch.device("cpu"))


def use(device: str) -> None:
    """Makes this the device of ML-Agents' code, and of the new tensors of the calling thread."""
    torch_utils.set_torch_config(TorchSettings(device=device))


def start_on_cpu() -> None:
    """If ML-Agents chose a GPU by itself, switches to the CPU, and keeps that GPU as the spare one."""
    global _spare_gpu
    chosen = torch_utils.default_device()
    if not _device_was_named and chosen.type != "cpu":
        use("cpu")
        _spare_gpu = str(chosen)
        logger.info(f"mlagents-fast: using {chosen} only where it is faster. --torch-device {chosen} puts all there.")


def spare_gpu() -> str | None:
    """Returns the GPU that may be used where it is faster, if there is one."""
    return _spare_gpu


def best_seconds(work: Callable[[], object]) -> float:
    """Returns the shortest time of a few calls. The first is often much slower, since it sets things up."""
    timings: list[float] = []
    while len(timings) < 2 or (len(timings) < TIMED_CALLS and sum(timings) < TIMING_SECONDS):
        began = time.perf_counter()
        work()
        timings.append(time.perf_counter() - began)
    return min(timings)


def gpu_pays(task: str, cpu_seconds: float, time_on_gpu: Callable[[], float]) -> bool:
    """Times a task on the spare GPU, logs both times, and tells whether the GPU is faster."""
    try:
        gpu_seconds = time_on_gpu()
    except RuntimeError as error:  # as when the GPU's memory is full, or this PyTorch is not built for its model
        reason = str(error).strip().splitlines()[-1]
        logger.warning(f"mlagents-fast: {task} stays on the CPU, because it fails on {_spare_gpu}: {reason}")
        return False
    logger.info(
        f"mlagents-fast: {task} takes {1000 * cpu_seconds:.1f} ms on the CPU and {1000 * gpu_seconds:.1f} ms on "
        f"{_spare_gpu}, so it runs on {_spare_gpu if gpu_seconds < cpu_seconds else 'the CPU'}"
    )
    return gpu_seconds < cpu_seconds
