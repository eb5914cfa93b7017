"""Patches under which a run on a GPU can be compared with another, number by number."""

from mlagents.torch_utils import torch

from mlagents_fast import devices


def draw_on_the_cpu():
    """Makes the random numbers of training come from the CPU's generator. A GPU's gives others for the same seed."""
    multinomial, rand = torch.multinomial, torch.rand
    torch.multinomial = lambda probs, *more: multinomial(probs.cpu(), *more).to(probs.device)
    torch.randn_like = lambda like: torch.randn(like.shape, device="cpu").to(like.device)
    torch.rand = lambda *shape, **more: rand(*shape, **more | {"device": "cpu"}).to(torch.zeros(0).device)


def move_all_work_to(spare):
    """Makes mlagents-fast choose that device for actions and updates, whatever its timings say."""
    devices.GPU_ACTING_SECONDS = devices.GPU_MINIBATCH_SECONDS = 0
    devices.spare_gpu = lambda: spare
    devices.gpu_pays = lambda task, cpu_seconds, time_on_gpu: time_on_gpu() > 0
