"""Attention in bfloat16 on a CPU, head by head.

Torch's fused kernel does not use the bfloat16 instructions of every CPU that has them, as its plain
matrix product does. One head's scores also stay in the CPU's cache.
"""

from typing import Any

import torch
from transformers import AttentionInterface

from llm_service.backends.token_tree import PLAIN_MODELS

NAME = "ellm_by_head"


def attend_by_head(model: Any) -> None:
    """Switches a model over if it gains by that. It must then be given a `TokenTree`'s masks."""
    is_plain = model.config.model_type in PLAIN_MODELS
    if is_plain and model.device.type == "cpu" and model.dtype == torch.bfloat16:
        AttentionInterface.register(NAME, _attend)
        model.set_attn_implementation(NAME)


def _attend(
    _: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scaling: float,
    **__: Any,
) -> tuple[torch.Tensor, None]:
    """Takes a batch of one, with heads before tokens, and returns it with tokens before heads."""
    sharing = query.shape[1] // key.shape[1]
    heads = [
        (each @ key[0, head // sharing].T).add_(mask[0, 0]).softmax(-1) @ value[0, head // sharing]
        for head, each in enumerate(query[0] * scaling)
    ]
    return torch.stack(heads, 1)[None], None
