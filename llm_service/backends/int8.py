"""Multiplies in 8-bit integers, which a CPU with VNNI does twice as fast as in bfloat16.

A few of a model's activations are far larger than the rest, and would use up the 8 bits. So inputs
and weights are both turned by a Hadamard matrix first, which spreads those out, and leaves the
product as it was. Each token and each row of weights then has a scale of its own.
"""

import math
from collections import defaultdict
from functools import cache
from typing import Any

import torch
from torch import nn

from ellm_common.devices import has_int8
from llm_service.backends.narrow import layers_of, narrow_product

BLOCK = 128
"""So many neighbouring inputs are mixed. More would cost more time than it gains in precision."""
ROWS_AT_ONCE = 64
"""Weights are converted in slices that stay in the CPU's cache."""


class Rounder:
    """Rounds the inputs of one module's layers. Those that read the same tensor share the work."""

    def __init__(self) -> None:
        self._last: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None

    def __call__(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self._last is None or inputs is not self._last[0]:
            self._last = inputs, *_rounded(inputs.reshape(-1, inputs.shape[-1]))
        return self._last[1:]

    def forget(self, *_: object) -> None:
        self._last = None


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, dtype: torch.dtype, rounder: Rounder) -> None:
        """Takes inputs of the `dtype`, and gives such outputs."""
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.bias = linear.bias
        self._rounder, self._is_native = rounder, has_int8(torch.device("cpu"))
        self._turn = _hadamard(math.gcd(self.in_features, BLOCK), dtype)
        self._codes = torch.empty(linear.weight.shape, dtype=torch.int8)
        self._scales = torch.empty(self.out_features)
        parts = (e.split(ROWS_AT_ONCE) for e in (linear.weight.data, self._codes, self._scales))
        for rows, codes, scales in zip(*parts, strict=True):
            codes[:], scales[:] = _rounded(rows.to(dtype))
        self._scales /= len(self._turn)  # by which the two turns have grown the product

    @property
    def weight(self) -> torch.Tensor:
        """The weight in floats, for the few models that read it directly."""
        turned = (self._codes * self._scales[:, None]).to(self._turn.dtype)
        return (turned.view(-1, len(self._turn)) @ self._turn).view(turned.shape)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        codes, scales = self._rounder(inputs)
        if self._is_native:
            sums = torch._int_mm(codes, self._codes.T).float()
        else:  # which saves memory, but no time
            sums = narrow_product(codes, self._codes)
        outputs = sums.mul_(scales[:, None]).mul_(self._scales).to(inputs.dtype)
        outputs = outputs.view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias


def round_to_int8(model: Any, dtype: torch.dtype) -> None:
    """Replaces the model's linear layers, except the one that gives its logits."""
    head, rounders = model.get_output_embeddings(), defaultdict[nn.Module, Rounder](Rounder)
    for parent, name, layer in layers_of(model):
        if type(layer) is nn.Linear and layer is not head:
            setattr(parent, name, Int8Linear(layer, dtype, rounders[parent]))
    for parent, rounder in rounders.items():
        parent.register_forward_hook(rounder.forget)


def _rounded(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the turned rows as integers, and what each row must be multiplied by."""
    turn = _hadamard(math.gcd(rows.shape[1], BLOCK), rows.dtype)
    turned = (rows.reshape(-1, len(turn)) @ turn).view(rows.shape).float()
    scales = torch.maximum(turned.amax(1), -turned.amin(1)).clamp_(min=1e-20) / 127
    return turned.div_(scales[:, None]).round_().to(torch.int8), scales


@cache
def _hadamard(size: int, dtype: torch.dtype) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1], [1, -1]]))
    return matrix.to(dtype)
