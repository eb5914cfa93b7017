"""Makes PyTorch create its tensors on the device that was asked for, which ML-Agents 1.1.0 fails to do in two cases.

Where it sees a GPU, it makes that PyTorch's default device on import, and `--torch-device cpu` does not undo this.
And the default device belongs to one thread, so under `threaded: true` the trainer's thread stays on the CPU.
Both end in "Expected all tensors to be on the same device".
"""

from typing import Any

from mlagents import torch_utils
from mlagents.trainers.trainer_controller import TrainerController


def keep_tensors_on_chosen_device() -> None:
    configure, train_in_thread = torch_utils.set_torch_config, TrainerController.trainer_update_func

    def set_torch_config(settings: Any) -> None:
        configure(settings)
        _use_chosen_device()

    def trainer_update_func(controller: TrainerController, trainer: Any) -> None:
        _use_chosen_device()
        try:
            train_in_thread(controller, trainer)
        finally:  # a default that outlives its thread can abort the process as Python exits
            torch_utils.torch.set_default_device(None)

    torch_utils.set_torch_config = set_torch_config
    TrainerController.trainer_update_func = trainer_update_func


def _use_chosen_device() -> None:
    """Applies to the calling thread. The CPU gets no default at all, since having one slows every call to PyTorch."""
    device = torch_utils.default_device()
    torch_utils.torch.set_default_device(None if device.type == "cpu" else device)
