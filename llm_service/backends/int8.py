"""Multiplies in 8-bit integers, which a CPU with VNNI does twice as fast as in bfloat16.

A few of a model's activations are far larger than the rest, and would use up the 8 bits. So inputs
and weights are both turned by a Hadamard matrix first, which spreads those out, and leaves the
product as it was. Each token and each row of weights then has a scale of its own.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import nn

from ellm_common.devices import has_int8
from llm_service.backends.narrow import narrow_product

BLOCK = 128
"""So many neighbouring inputs are mixed. More would cost more time than it gains in precision."""
ROWS_AT_ONCE = 64
"""Weights are converted in slices that stay in the CPU's cache."""


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        """Takes inputs of the `dtype`, and gives such outputs."""
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.bias = linear.bias
        self._turn = _hadamard(math.gcd(self.in_features, BLOCK), dtype)
        self._codes = torch.empty(linear.weight.shape, dtype=torch.int8)
        self._scales = torch.empty(self.out_features)
        parts = (e.split(ROWS_AT_ONCE) for e in (linear.weight.data, self._codes, self._scales))
        for rows, codes, scales in zip(*parts, strict=True):
            codes[:], scales[:] = self._rounded(rows.to(dtype))
        self._scales /= len(self._turn)  # by which the two turns have grown the product

    @property
    def weight(self) -> torch.Tensor:
        """The weight in floats, for the few models that read it directly."""
        turned = (self._codes * self._scales[:, None]).to(self._turn.dtype)
        return (turned.view(-1, len(self._turn)) @ self._turn).view(turned.shape)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        codes, scales = self._rounded(inputs.reshape(-1, self.in_features))
        if has_int8(inputs.device):
            sums = torch._int_mm(codes, self._codes.T).float()
        else:  # which saves memory, but no time
            sums = narrow_product(codes, self._codes)
        outputs = sums.mul_(scales[:, None]).mul_(self._scales).to(inputs.dtype)
        outputs = outputs.view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias

    def _rounded(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the turned rows as integers, and what each row must be multiplied by."""
        turned = (rows.reshape(-1, len(self._turn)) @ self._turn).view(rows.shape).float()
        scales = torch.maximum(turned.amax(1), -turned.amin(1)).clamp_(min=1e-20) / 127
        return turned.div_(scales[:, None]).round_().to(torch.int8), scales


def round_to_int8(model: Any, dtype: torch.dtype) -> None:
    """Replaces the model's linear layers, except the one that gives its logits."""
    head = model.get_output_embeddings()
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and layer is not head:
                setattr(parent, name, Int8Linear(layer, dtype))


@cache
def _hadamard(size: int, dtype: torch.dtype) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1], [1, -1]]))
    return matrix.to(dtype)
