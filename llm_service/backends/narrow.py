"""Computes in float32 with weights that stay in the 16 bits of their file.

The results are those of a float32 model, in half the memory.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional

BLOCK_WEIGHTS = 2**20
"""How many weights are widened to float32 at a time, so that they stay in the CPU's cache."""


def narrow_product(inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Applies a linear layer's weight, of any type, in float32."""
    blocks = weight.split(max(1, BLOCK_WEIGHTS // weight.shape[1]))
    wide = torch.empty(blocks[0].shape)
    inputs = inputs.float()
    if torch.backends.mkldnn.is_available():  # torch's usual library is slower on AMD's CPUs
        inputs = inputs.to_mkldnn()
    parts = [functional.linear(inputs, wide[: len(each)].copy_(each)) for each in blocks]
    return torch.cat([each.to_dense() for each in parts], -1)


class NarrowLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.bias = linear.bias
        self._narrow = linear.weight.data

    @property
    def weight(self) -> torch.Tensor:
        """The weight in float32, for the few models that read it directly."""
        return self._narrow.float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = narrow_product(inputs, self._narrow)
        return outputs if self.bias is None else outputs + self.bias


class NarrowEmbedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self._narrow = embedding.weight.data

    @property
    def weight(self) -> torch.Tensor:
        return self._narrow.float()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._narrow[tokens].float()


def keep_narrow(model: nn.Module) -> None:
    """Replaces the large layers, so that `model.float()` leaves their weights alone."""
    kinds: dict[type, Any] = {nn.Linear: NarrowLinear, nn.Embedding: NarrowEmbedding}
    for parent, name, layer in layers_of(model):
        if type(layer) in kinds and layer.get_parameter("weight").element_size() < 4:
            setattr(parent, name, kinds[type(layer)](layer))


def layers_of(model: nn.Module) -> Iterator[tuple[nn.Module, str, nn.Module]]:
    """Yields each layer after its parent and its name there. The caller may replace it."""
    for name, layer in list(model.named_children()):
        yield model, name, layer
        yield from layers_of(layer)


def widen_logits(model: Any) -> None:
    """Computes logits in float32, since 16 bits would round a logit of 20 to an eighth."""
    head = model.get_output_embeddings()
    if type(head) is nn.Linear:
        model.set_output_embeddings(NarrowLinear(head))
