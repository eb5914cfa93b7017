"""Runs an ML-Agents actor or critic directly on its weights, without PyTorch's modules and without autograd.

A small network spends nearly all of its time in dispatch, and little in arithmetic. This module serves the usual
network, a multilayer perceptron (MLP): vector observations, then linear layers with Swish (SiLU), then linear heads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mlagents.torch_utils import default_device, torch
from mlagents.trainers.torch_entities.encoders import VectorInput
from mlagents.trainers.torch_entities.layers import LinearEncoder

from mlagents_fast.layout import Array

# What the backward pass needs from the forward pass: each layer's input, and its output before the Swish.
Activations = list[tuple[Any, Any]]
OBSERVATION_CLIP = 5  # ML-Agents clips normalized observations to plus or minus this

# These are looked up once, since they are called at every step.
addmm = torch.addmm
mm = torch.mm
silu = torch.nn.functional.silu
silu_backward = torch.ops.aten.silu_backward.default


def is_mlp(network: Any) -> bool:
    """Tells whether an ML-Agents actor or critic has only vector observations and plain linear layers."""
    body = network.network_body
    only_vectors = all(isinstance(processor, VectorInput) for processor in body.processors)
    return only_vectors and type(body._body_endoder) is LinearEncoder  # the misspelling is ML-Agents'


def can_run_directly(network: Any) -> bool:
    """Tells whether `DirectMLP` can run the network. It shares memory with NumPy, so it needs the CPU."""
    return default_device().type == "cpu" and is_mlp(network)


class LinearLayer:
    """The weights and gradients of one `torch.nn.Linear`, which computes `inputs @ weight.T + bias`."""

    def __init__(self, linear: Any) -> None:
        self.weight = linear.weight.data  # (outputs, inputs)
        self.weight_transposed = self.weight.t()
        self.bias = linear.bias.data  # (outputs,)
        self.grad_weight = linear.weight.grad
        self.grad_bias = linear.bias.grad

    def set_gradients(self, inputs: Any, grad_outputs: Any) -> None:
        """Sets grad_weight to `grad_outputs.T @ inputs`, and grad_bias to the sum of `grad_outputs` over the batch."""
        mm(grad_outputs.t(), inputs, out=self.grad_weight)
        torch.sum(grad_outputs, 0, out=self.grad_bias)


class DirectMLP:
    """The forward and backward passes of one ML-Agents network. It shares that network's weights and gradients."""

    def __init__(self, network: Any, heads: Sequence[Any]) -> None:
        """`heads` are the network's output layers. Create this after `FlatAdam`, which moves the weights in memory."""
        body = network.network_body
        self._layers = [LinearLayer(layer) for layer in body._body_endoder.layers if isinstance(layer, torch.nn.Linear)]
        self._heads = [LinearLayer(head) for head in heads]
        self.num_weights = sum(layer.weight.numel() for layer in self._layers)
        self._normalizers = [processor.normalizer for processor in body.processors] if body.normalize else []
        self.refresh_normalization()

    def refresh_normalization(self) -> None:
        """Copies the observations' running mean and standard deviation from the network. Call it when they change."""
        if self._normalizers:
            self._mean = np.concatenate([sensor.running_mean.numpy() for sensor in self._normalizers])
            variances = [
                sensor.running_variance.numpy() / float(sensor.normalization_steps) for sensor in self._normalizers
            ]
            self._std = np.sqrt(np.concatenate(variances), dtype=np.float32)

    def normalize(self, observations: Array) -> Array:
        """Returns the observations standardized and clipped, or unchanged if the network does not normalize."""
        if not self._normalizers:
            return observations
        normalized: Array = observations - self._mean
        normalized /= self._std
        np.maximum(normalized, -OBSERVATION_CLIP, out=normalized)  # np.clip is slower on small arrays
        np.minimum(normalized, OBSERVATION_CLIP, out=normalized)
        return normalized

    def forward(self, observations: Array, activations: Activations | None = None) -> list[Array]:
        """Returns each head's output, of shape (batch, the head's size).

        If `backward` is to follow, pass an empty list as `activations`. This call fills it.
        """
        return self.forward_normalized(self.normalize(observations), activations)

    def forward_normalized(self, observations: Array, activations: Activations | None = None) -> list[Array]:
        """Does what `forward` does, for observations that have already been through `normalize`."""
        hidden = torch.from_numpy(observations)
        for layer in self._layers:
            pre_activation = addmm(layer.bias, hidden, layer.weight_transposed)
            if activations is not None:
                activations.append((hidden, pre_activation))
            hidden = silu(pre_activation)
        if activations is not None:
            activations.append((hidden, None))  # the input of the heads, which have no Swish
        return [addmm(head.bias, hidden, head.weight_transposed).numpy() for head in self._heads]

    def backward(self, activations: Activations, grad_heads: Sequence[Array]) -> None:
        """Backpropagates, and overwrites the gradient of every weight and bias.

        `activations` is the list that `forward` filled. `grad_heads` holds the gradient of the loss with respect to
        each head's output, in the order and the shapes that `forward` returned.
        """
        hidden, _ = activations.pop()
        grad_hidden = None  # the sum over the heads of grad_outputs @ weight
        for head, grad_outputs in zip(self._heads, map(torch.from_numpy, grad_heads), strict=True):
            head.set_gradients(hidden, grad_outputs)
            if grad_hidden is None:
                grad_hidden = mm(grad_outputs, head.weight)
            else:
                grad_hidden.addmm_(grad_outputs, head.weight)
        for layer in reversed(self._layers):
            inputs, pre_activation = activations.pop()
            grad_pre_activation = silu_backward(grad_hidden, pre_activation)
            layer.set_gradients(inputs, grad_pre_activation)
            if activations:  # the first layer's inputs are the observations, which need no gradient
                grad_hidden = mm(grad_pre_activation, layer.weight)
