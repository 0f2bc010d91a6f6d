"""Runs a batch of token sequences through a causal model as one tree.

Sequences that start alike share nodes, and each node attends to its ancestors only. So the
few-shot prefix, and a question under its many candidate answers, are computed once and never
copied, and nothing is padded. Models whose layers cannot follow such a mask get a plain tree.
"""

import inspect
from collections.abc import Sequence

import torch
from transformers import DynamicCache, PreTrainedModel

from llm_service.backends.tokens import shared_start

ROOT = -1
MOST_PENDING = 64
"""A longer stretch of trunk gets a pass of its own, which keeps the branches' mask small."""
PLAIN_MODELS = ("llama", "qwen2", "qwen3", "smollm3", "granite")
"""These kinds of model add nothing of their own to attention, such as a cap on its scores."""
_PLAIN_LAYERS = {"full_attention", "attention"}


def fits_tree(model: PreTrainedModel) -> bool:
    """Tells whether a model can follow a tree's mask, as sliding or recurrent layers cannot."""
    config = model.config.get_text_config()
    layers = getattr(config, "layer_types", None) or getattr(config, "attention_layers", None)
    if layers:
        if not {*layers} <= _PLAIN_LAYERS:
            return False
    elif getattr(config, "sliding_window", None) or getattr(config, "attention_chunk_size", None):
        return False
    if config.model_type in PLAIN_MODELS:
        return True
    # Whatever else its config may hide shows on a small tree, in which no branch may see another.
    try:
        shared, plain = (_trial(kind(model)) for kind in (TokenTree, PlainTree))
    except Exception:
        return False
    return torch.allclose(shared, plain, atol=0.01 if model.dtype == torch.float32 else 0.5)


def _trial(tree: "TokenTree") -> torch.Tensor:
    tree.logits(tree.add([1, 2]))
    tips = [tree.add([1, 2, *branch])[-1] for branch in (range(3, 19), (20, 21), (22,))]
    return tree.logits(tips).log_softmax(-1).topk(8).values


class TokenTree:
    """A tree of tokens with their key-value cache."""

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._cache = DynamicCache()
        # Transformers 5.27 renamed this argument.
        renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"
        self._tokens: list[int] = []
        self._lineages: list[list[int]] = []
        self._children: dict[tuple[int, int], int] = {}
        self._computed = self._trunk_size = 0

    def start_with(self, trunk: Sequence[int]) -> None:
        """Leaves a tree of these tokens alone. It computes only those that it did not have."""
        self.prune(trunk)
        nodes, self._trunk_size = self.add(trunk), len(trunk)
        if len(nodes) - self._computed > MOST_PENDING:
            self.logits(nodes[-1:])

    def add(self, tokens: Sequence[int], parent: int = ROOT, *, shared: bool = True) -> list[int]:
        """Hangs `tokens` under `parent`, and returns the node of each; new ones unless `shared`."""
        nodes = []
        for token in tokens:
            node = len(self._tokens)
            if shared:
                node = self._children.setdefault((parent, token), node)
            if node == len(self._tokens):
                self._tokens.append(token)
                self._lineages.append([*(self._lineages[parent] if parent != ROOT else ()), node])
            nodes.append(node)
            parent = node
        return nodes

    @torch.inference_mode()
    def logits(self, nodes: Sequence[int]) -> torch.Tensor:
        """Computes the nodes added since the last call; returns what follows each of `nodes`."""
        device, dtype = self._model.device, self._model.dtype
        lineages = self._lineages[self._computed :]
        mask = torch.full((len(lineages), len(self._tokens)), torch.finfo(dtype).min, dtype=dtype)
        for row, lineage in enumerate(lineages):
            mask[row, lineage] = 0
        output = self._model(
            input_ids=torch.tensor([self._tokens[self._computed :]], device=device),
            position_ids=torch.tensor([[len(each) - 1 for each in lineages]], device=device),
            attention_mask=mask[None, None].to(device),
            use_cache=True,
            logits_to_keep=torch.tensor(nodes, device=device) - self._computed,
            **{self._cache_argument: self._cache},
        )
        self._computed = len(self._tokens)
        return output.logits[0].float().cpu()

    @torch.inference_mode()
    def prune(self, trunk: Sequence[int]) -> None:
        """Cuts everything but as much of `trunk` as the tree began with."""
        size = len(shared_start([self._tokens[: min(self._computed, self._trunk_size)], trunk]))
        if self._computed > size:
            self._cache.crop(size - self._computed)
            for layer in self._cache.layers:  # a view would keep all that was cut
                layer.keys, layer.values = layer.keys.clone(), layer.values.clone()
        del self._tokens[size:], self._lineages[size:]
        self._children = {edge: node for edge, node in self._children.items() if node < size}
        self._computed = self._trunk_size = size


class PlainTree(TokenTree):
    """Runs each branch as a sequence of its own, from its start: slow, but right for any model."""

    def start_with(self, trunk: Sequence[int]) -> None:
        self.prune(())

    @torch.inference_mode()
    def logits(self, nodes: Sequence[int]) -> torch.Tensor:
        rows: dict[int, torch.Tensor] = {}
        for node in sorted({*nodes}, reverse=True):  # one pass serves a node's ancestors too
            if node not in rows:
                lineage = self._lineages[node]
                tokens = torch.tensor(
                    [[self._tokens[e] for e in lineage]], device=self._model.device
                )
                logits = self._model(input_ids=tokens, use_cache=False).logits[0]
                rows |= {
                    e: logits[at].float().cpu().clone()
                    for at, e in enumerate(lineage)
                    if e in nodes
                }
        return torch.stack([rows[node] for node in nodes])
