"""Spares a model's last feed-forward block the tokens whose logits nobody asks for."""

from typing import Any

import torch
from torch import nn

from llm_service.backends.token_tree import PLAIN_MODELS


class _ForKeptTokens(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        self._kept: Any = slice(None)

    def note(self, _: nn.Module, __: object, arguments: dict[str, Any]) -> None:
        self._kept = arguments.get("logits_to_keep", slice(None))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.zeros_like(inputs)
        outputs[:, self._kept] = self.block(inputs[:, self._kept])
        return outputs


def skip_unread_tokens(model: Any) -> None:
    """Changes a model for a `TokenTree`. No later token reads that block, so no logit changes."""
    if model.config.model_type in PLAIN_MODELS:
        layer = model.model.layers[-1]
        layer.mlp = _ForKeptTokens(layer.mlp)
        model.register_forward_pre_hook(layer.mlp.note, with_kwargs=True)
