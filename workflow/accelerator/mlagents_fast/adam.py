"""PyTorch's Adam on one long tensor: seven operations a step, and not as many for each weight.

PyTorch's own fused Adam needs 2.4 on a CPU, and would mark the checkpoint as fused for the trainer that resumes it.
"""

import inspect
import math
from typing import Any

from mlagents.torch_utils import torch

ALIGNMENT = 16  # floats


def without_the_compiler() -> None:
    """These import PyTorch's compiler, only to tell it to keep out. That takes a second or two."""
    for name in ("add_param_group", "state_dict", "load_state_dict"):
        setattr(torch.optim.Optimizer, name, inspect.unwrap(getattr(torch.optim.Optimizer, name)))


class FlatAdam:
    def __init__(self, stock: Any) -> None:
        """Moves the weights, their gradients and that optimizer's state. It stays what a checkpoint saves."""
        self.param_groups = stock.param_groups
        (self._group,) = stock.param_groups
        weights = [weight for weight in self._group["params"] if weight.requires_grad and weight.numel()]
        sizes = [math.ceil(weight.numel() / ALIGNMENT) * ALIGNMENT for weight in weights]
        flat = [torch.zeros(sum(sizes), device=weights[0].device) for _ in range(4)]
        self._weights, self._gradients, self._means, self._squares = flat
        self._count = max((int(state["step"]) for state in stock.state.values() if state), default=0)
        self._counts, start = torch.full([len(weights)], float(self._count), device="cpu"), 0
        for weight, size, count in zip(weights, sizes, self._counts, strict=True):
            data, gradient, mean, square = (one[start : start + weight.numel()].view_as(weight) for one in flat)
            if state := stock.state[weight]:
                mean.copy_(state["exp_avg"])
                square.copy_(state["exp_avg_sq"])
            weight.data = data.copy_(weight.data)
            weight.grad, start = gradient, start + size
            state.update(step=count, exp_avg=mean, exp_avg_sq=square)
        self._scratch = torch.empty_like(self._weights)

    def zero_grad(self) -> None:
        self._gradients.zero_()

    def step(self) -> None:
        (first, second), gradients = self._group["betas"], self._gradients
        self._count += 1
        self._counts.fill_(self._count)
        self._means.lerp_(gradients, 1 - first)
        self._squares.mul_(second).addcmul_(gradients, gradients, value=1 - second)
        correction = math.sqrt(1 - second**self._count)
        torch.sqrt(self._squares, out=self._scratch).add_(self._group["eps"] * correction)
        self._weights.addcdiv_(
            self._means, self._scratch, value=-self._group["lr"] * correction / (1 - first**self._count)
        )
