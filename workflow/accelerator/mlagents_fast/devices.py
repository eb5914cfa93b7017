"""Makes PyTorch create its tensors on the device that was asked for, which ML-Agents 1.1.0 fails to do in two cases.

Where it sees a GPU, it makes that PyTorch's default device on import, and `--torch-device cpu` does not undo this.
And the default device belongs to one thread, so under `threaded: true` the trainer's thread stays on the CPU.
Both end in "Expected all tensors to be on the same device".
"""

from typing import Any

from mlagents import torch_utils
from mlagents.trainers.trainer_controller import TrainerController


def keep_tensors_on_chosen_device() -> None:
    """Patches ML-Agents to set PyTorch's default device after it reads `--torch-device`, and in each trainer thread."""
    stock_set_torch_config = torch_utils.set_torch_config
    stock_trainer_update_func = TrainerController.trainer_update_func

    def set_torch_config(settings: Any) -> None:
        stock_set_torch_config(settings)
        _use_chosen_device()

    def trainer_update_func(controller: TrainerController, trainer: Any) -> None:
        _use_chosen_device()
        try:
            stock_trainer_update_func(controller, trainer)
        finally:  # a default that outlives its thread can abort the process as Python exits
            torch_utils.torch.set_default_device(None)

    torch_utils.set_torch_config = set_torch_config
    TrainerController.trainer_update_func = trainer_update_func


def _use_chosen_device() -> None:
    """Sets the calling thread's default device. For the CPU it sets none, since any default slows PyTorch's calls."""
    device = torch_utils.default_device()
    torch_utils.torch.set_default_device(None if device.type == "cpu" else device)
