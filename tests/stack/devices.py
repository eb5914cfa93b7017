"""Usage: devices.py. Prints the device on which mlagents-fast makes new tensors, in the main and the trainer's thread.

PyTorch's `meta` device stands in for a GPU. ML-Agents is imported as it is where it sees a real one.
"""

import json
import threading
from types import SimpleNamespace
from unittest import mock

import torch

with mock.patch.object(torch.cuda, "is_available", return_value=True):
    from mlagents import torch_utils
from mlagents.trainers.settings import TorchSettings
from mlagents.trainers.trainer_controller import TrainerController

from mlagents_fast import command


def devices_under(asked):
    torch_utils.set_torch_config(TorchSettings(device=asked))
    controller, found = SimpleNamespace(kill_trainers=False), [torch.zeros(1).device.type]

    def advance():
        controller.kill_trainers = True
        found.append(torch.zeros(1).device.type)

    thread = threading.Thread(
        target=TrainerController.trainer_update_func, args=(controller, SimpleNamespace(advance=advance))
    )
    thread.start()
    thread.join()
    return found


command.install()
print(json.dumps({asked: devices_under(asked) for asked in ("cpu", "meta")}))
