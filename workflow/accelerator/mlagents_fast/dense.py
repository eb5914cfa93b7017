"""Runs one of ML-Agents' networks on its own weights, but without its modules and without autograd.

A small network's time is nearly all dispatch. This is for the usual kind: vectors in, and a stack of Swish layers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.torch_entities.encoders import VectorInput
from mlagents.trainers.torch_entities.layers import LinearEncoder

from mlagents_fast.layout import Array

Tape = list[tuple[Any, Any]]  # each layer's input, and its output before the Swish
addmm, mm, silu = torch.addmm, torch.mm, torch.nn.functional.silu
silu_backward = torch.ops.aten.silu_backward.default


def has_plain_layers(network: Any) -> bool:
    body = network.network_body
    vectors = all(isinstance(processor, VectorInput) for processor in body.processors)
    return vectors and type(body._body_endoder) is LinearEncoder


def is_dense(network: Any) -> bool:
    """Whether `Dense` can run it. That shares memory with NumPy, so the weights must be on the CPU."""
    return default_device().type == "cpu" and has_plain_layers(network)


class Layer:
    def __init__(self, linear: Any) -> None:
        self.weight, self.bias, self.transposed = linear.weight.data, linear.bias.data, linear.weight.data.t()
        self.weight_gradient, self.bias_gradient = linear.weight.grad, linear.bias.grad

    def set_gradients(self, inputs: Any, gradient: Any) -> None:
        mm(gradient.t(), inputs, out=self.weight_gradient)
        torch.sum(gradient, 0, out=self.bias_gradient)


class Dense:
    """It holds on to the weights and gradients, so make it after FlatAdam has moved them."""

    def __init__(self, network: Any, heads: Sequence[Any]) -> None:
        body = network.network_body
        self._layers = [Layer(module) for module in body._body_endoder.layers if isinstance(module, torch.nn.Linear)]
        self._heads = [Layer(head) for head in heads]
        self.weights = sum(layer.weight.numel() for layer in self._layers)
        self._normalizers = [processor.normalizer for processor in body.processors] if body.normalize else []
        self._scale: tuple[Array, Array] | None = None
        self.rescale()

    def rescale(self) -> None:
        """After the normalizers have changed."""
        if self._normalizers:
            mean = np.concatenate([one.running_mean.numpy() for one in self._normalizers])
            variance = [one.running_variance.numpy() / float(one.normalization_steps) for one in self._normalizers]
            self._scale = mean, np.sqrt(np.concatenate(variance), dtype=np.float32)

    def forward(self, observations: Array, tape: Tape | None = None) -> list[Array]:
        """Each head's output. Give an empty tape if `backward` is to follow."""
        return self.from_normalized(self.normalized(observations), tape)

    def normalized(self, observations: Array) -> Array:
        if scale := self._scale:
            observations = observations - scale[0]
            observations /= scale[1]
            np.minimum(np.maximum(observations, -5, out=observations), 5, out=observations)
        return observations

    def from_normalized(self, observations: Array, tape: Tape | None = None) -> list[Array]:
        hidden = torch.from_numpy(observations)
        for layer in self._layers:
            linear = addmm(layer.bias, hidden, layer.transposed)
            if tape is not None:
                tape.append((hidden, linear))
            hidden = silu(linear)
        if tape is not None:
            tape.append((hidden, None))
        return [addmm(head.bias, hidden, head.transposed).numpy() for head in self._heads]

    def backward(self, tape: Tape, gradients: Sequence[Array]) -> None:
        """Sets the gradient of every weight, from those of the heads' outputs."""
        (hidden, _), above = tape.pop(), None
        for head, gradient in zip(self._heads, map(torch.from_numpy, gradients), strict=True):
            head.set_gradients(hidden, gradient)
            above = mm(gradient, head.weight) if above is None else above.addmm_(gradient, head.weight)
        for layer in reversed(self._layers):
            inputs, linear = tape.pop()
            layer.set_gradients(inputs, above := silu_backward(above, linear))
            if tape:
                above = mm(above, layer.weight)
