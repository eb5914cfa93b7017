"""Usage: devices.py. Prints the device on which mlagents-fast makes new tensors, in each thread that learns.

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

from mlagents_fast import command, devices
from mlagents_fast.factory import FastTrainerFactory
from mlagents_fast.trainers.process import LearnerHost, Request


def devices_under(asked):
    torch_utils.set_torch_config(TorchSettings(device=asked))
    controller, found = SimpleNamespace(kill_trainers=False), [torch.zeros(1).device.type]

    def advance():
        controller.kill_trainers = True
        found.append(torch.zeros(1).device.type)

    def answer():
        host = LearnerHost()
        host.new_tensor = lambda _: torch.zeros(1).device.type
        found.append(host.answer(Request("A", asked, "new_tensor", (), None)).result)
        devices.forget_default_device()

    for work in (lambda: TrainerController.trainer_update_func(controller, SimpleNamespace(advance=advance)), answer):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    return found


def devices_of_a_run(asked):
    """Returns the device of a run's networks, and the GPU that it may use besides."""
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        torch_utils.set_torch_config(TorchSettings(device=asked))
    FastTrainerFactory({}, "unused", True, False, 1, None)
    return [torch.zeros(1).device.type, devices.spare_gpu()]


command.install()
found = {asked: devices_under(asked) for asked in ("cpu", "meta")}
print(json.dumps(found | {"runs": [devices_of_a_run(asked) for asked in (None, "meta", "cpu")]}))
