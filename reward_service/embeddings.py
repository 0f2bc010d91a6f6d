"""Keeps the vectors of texts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache

from reward_service.tables import grown


class EmbeddingTable:
    """The vector of each id of a `TextTable`. That of `NO_TEXT` is zero."""

    def __init__(self, width: int) -> None:
        self._vectors = np.zeros((1, width), np.float32)
        self._count = 1

    def __len__(self) -> int:
        return self._count

    @property
    def vectors(self) -> np.ndarray:
        return self._vectors[: self._count]

    def extend(self, vectors: np.ndarray) -> None:
        end = self._count + len(vectors)
        self._vectors = grown(self._vectors, (end, vectors.shape[1]), 0)
        self._vectors[self._count : end] = vectors
        self._count = end

    def keep(self, ids: np.ndarray) -> None:
        """Keeps only the vectors of these ids, renumbered as by `TextTable.keep`."""
        self._vectors, self._count = self._vectors[ids], len(ids)

    def sum(self, ids: np.ndarray) -> torch.Tensor:
        """Returns, for each row of `ids`, the sum of its vectors."""
        bags = torch.from_numpy(np.ascontiguousarray(ids, np.int32))
        return torch.nn.functional.embedding_bag(bags, torch.from_numpy(self.vectors), mode="sum")


class VectorCache:
    """The vectors of the latest texts, as arrays or tensors. Others are embedded in one batch."""

    def __init__(self, embed: Callable[[Sequence[str]], Iterable[Any]], size: int) -> None:
        self._embed = embed
        self._vectors: LRUCache[str, Any] = LRUCache(size)

    def __len__(self) -> int:
        return len(self._vectors)

    def __call__(self, texts: Sequence[str]) -> list[Any]:
        found = {text: self._vectors[text] for text in texts if text in self._vectors}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        if new:
            # Each is copied, or one that stays would keep its whole batch alive.
            copies = (
                e.clone() if isinstance(e, torch.Tensor) else e.copy() for e in self._embed(new)
            )
            fresh = dict(zip(new, copies, strict=True))
            found |= fresh
            self._vectors.update(fresh)
        return [found[text] for text in texts]
