"""Lets a checkpoint that was saved on a GPU load where none is visible.

ML-Agents calls `torch.load` without `map_location`, which then insists on the device that each tensor was saved from.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from mlagents.torch_utils import torch

PRIORITY = 19  # PyTorch asks its handlers in this order, and its own for CUDA has 20


@lru_cache(maxsize=None)  # PyTorch cannot sort two handlers of one priority
def load_without_gpu() -> None:
    """Makes `torch.load` leave a GPU's tensors on the CPU, if PyTorch sees no GPU."""

    def restore(storage: Any, location: str) -> Any:
        return storage if location.startswith("cuda") and not torch.cuda.is_available() else None

    torch.serialization.register_package(PRIORITY, lambda storage: None, restore)
