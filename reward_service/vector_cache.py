"""Keeps the vectors of the latest texts, so that each is embedded once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache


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
                e.copy() if isinstance(e, np.ndarray) else e.clone() for e in self._embed(new)
            )
            fresh = dict(zip(new, copies, strict=True))
            found |= fresh
            self._vectors.update(fresh)
        return [found[text] for text in texts]

    def stacked(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the texts' arrays as the rows of one."""
        return np.stack(self(texts))
