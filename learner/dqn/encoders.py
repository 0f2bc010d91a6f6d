"""Encodes an observation: sparse layers for symbols and words, and tiles or a CNN for pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import conv2d, embedding_bag, layer_norm, linear

from actors.envs.commands import VOCABULARY

TILE_FEATURES = 16
FEWEST_ROWS = 128
WORD_SCALE = 0.1
"""The size of a word's vector at first."""


class TileEncoder(nn.Module):
    """One small layer for all the tiles of a colour frame, and a linear one over their features."""

    def __init__(self, shape: Sequence[int], side: int, width: int) -> None:
        """Tiles begin at the top left. Pixels beyond the last whole one are not seen."""
        super().__init__()
        self._side = side
        self.tiles = nn.Linear(side * side * shape[2], TILE_FEATURES)
        self.linear = nn.Linear((shape[0] // side) * (shape[1] // side) * TILE_FEATURES, width)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        # The same as scaling the pixels to about -1 to 3, for much less work.
        weight = self.tiles.weight / 64
        bias = self.tiles.bias - 64 * weight.sum(1)
        kernel = weight.unflatten(1, (self._side, self._side, -1)).permute(0, 3, 1, 2)
        features = conv2d(frames.float().permute(0, 3, 1, 2), kernel, bias, stride=self._side)
        features = layer_norm(features.permute(0, 2, 3, 1), [TILE_FEATURES])
        return self.linear(features.relu().flatten(1))


class NatureCNN(nn.Module):
    """The CNN of Mnih et al. (2015), without its last activation."""

    def __init__(
        self, frames: Sequence[int], width: int, dtype: str, *, channels_last: bool = False
    ) -> None:
        """`dtype` is the precision of the arithmetic. The weights and the output are float32."""
        super().__init__()
        self._halved = dtype == "bfloat16"
        self._axes = (0, 3, 1, 2) if channels_last else (0, 1, 2, 3)
        frames = [frames[axis - 1] for axis in self._axes[1:]]
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(frames[0], 32, kernel_size=8, stride=4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(32, 64, kernel_size=4, stride=2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, kernel_size=3), nn.ReLU(inplace=True)),
        )
        self.linear = nn.Linear(self.convolutions(torch.zeros(1, *frames)).numel(), width)

    def forward(self, stacks: torch.Tensor) -> torch.Tensor:
        stacks = stacks.permute(self._axes)
        images = stacks.contiguous(memory_format=torch.channels_last).float().div_(255)
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self._halved):
            return self.linear(self.convolutions(images).flatten(1)).float()


class WordEncoder(nn.Module):
    """The sum of a vector for each word in a text game's sentences."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(VOCABULARY, width) * WORD_SCALE)

    def forward(self, sentences: torch.Tensor) -> torch.Tensor:
        return word_sums(sentences.flatten(1), self.words)


def word_sums(words: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """Adds up the vectors of the word numbers along the last axis, where 0 is no word."""
    real = words > 0
    if torch.compiler.is_exporting():  # ONNX has no bags
        return (vectors[words.long()] * real[..., None]).sum(-2)
    counts = real.sum(-1, dtype=words.dtype).flatten()
    starts = counts.cumsum(0, dtype=words.dtype) - counts
    return embedding_bag(words[real], vectors, starts, mode="sum").unflatten(0, words.shape[:-1])


def flags_in_use(flags: torch.Tensor) -> torch.Tensor | None:
    """Returns the columns set in any row, or None if leaving out the rest would save no time."""
    if torch.compiler.is_exporting() or not flags.is_cpu or len(flags) < FEWEST_ROWS:
        return None
    used = flags.sum(0).nonzero()[:, 0]
    return used if 2 * len(used) < flags.shape[1] else None


class FlagLinear(nn.Linear):
    """A linear layer on flags, of which a batch mostly uses few."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__(count, width, bias=False)

    def forward(self, flags: torch.Tensor) -> torch.Tensor:
        used = flags_in_use(flags)
        if used is None:
            return linear(flags, self.weight)
        return linear(flags.index_select(1, used), self.weight.index_select(1, used))


class OneHotLinear(nn.Module):
    """A linear layer on one-hot codes, computed as a sum of rows and never as a product."""

    offsets: torch.Tensor

    def __init__(self, levels: Sequence[int], width: int, ignored: Sequence[int] = ()) -> None:
        """The rows of `ignored` symbols are zero, so that fine-tuning can take them up."""
        super().__init__()
        bound = sum(levels) ** -0.5
        self.weight = nn.Parameter(torch.empty(sum(levels), width).uniform_(-bound, bound))
        self.register_buffer("offsets", torch.tensor([0, *levels[:-1]]).cumsum(0), persistent=False)
        self._seen = [e for e in range(len(levels)) if e not in ignored] if ignored else slice(None)
        for symbol in ignored:
            self.weight.data[self.offsets[symbol] :][: levels[symbol]] = 0

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        rows = (symbols + self.offsets)[:, self._seen]
        if torch.compiler.is_exporting():  # ONNX has no bags, and would loop over the batch
            return self.weight[rows].sum(1)
        if self.weight.is_cpu and torch.is_grad_enabled():
            return _RowSum.apply(rows, self.weight)
        return embedding_bag(rows, self.weight, mode="sum")


class _RowSum(torch.autograd.Function):
    """`embedding_bag`, with a backward pass that is itself one: on a CPU, several times faster."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        ctx.rows, ctx.row_count = rows.numpy(), len(weight)
        return embedding_bag(rows, weight.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor]:
        rows = ctx.rows.ravel().astype(np.min_scalar_type(ctx.row_count))  # small: a radix sort
        users = torch.from_numpy(rows.argsort(kind="stable") // ctx.rows.shape[1])
        counts = torch.from_numpy(np.bincount(rows, minlength=ctx.row_count))
        return None, embedding_bag(
            users, gradient.contiguous(), counts.cumsum(0) - counts, mode="sum"
        )
