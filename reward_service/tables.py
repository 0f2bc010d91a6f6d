"""Interned text, so that small integers travel and are stored in place of strings and vectors."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

NO_TEXT = 0
"""The id of the empty string: no caption, or an empty slot among the goals."""


class TextTable:
    """Numbers strings in order of first appearance."""

    def __init__(self) -> None:
        self.texts = [""]
        self._ids = {"": NO_TEXT}

    def __len__(self) -> int:
        return len(self.texts)

    def intern(self, texts: Iterable[str]) -> np.ndarray:
        ids = []
        for text in texts:
            ids.append(self._ids.setdefault(text, len(self.texts)))
            if ids[-1] == len(self.texts):
                self.texts.append(text)
        return np.array(ids, np.int32)

    def names(self, ids: np.ndarray) -> list[str]:
        """Without the empty slots."""
        return [self.texts[each] for each in ids if each != NO_TEXT]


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

    def sum(self, ids: np.ndarray) -> torch.Tensor:
        """For each row of `ids`, the sum of its vectors."""
        bags = torch.from_numpy(np.ascontiguousarray(ids, np.int32))
        return torch.nn.functional.embedding_bag(bags, torch.from_numpy(self.vectors), mode="sum")


def grown(array: np.ndarray, shape: Sequence[int], fill: float) -> np.ndarray:
    """`array` if it is at least `shape`; otherwise a padded copy with room to spare."""
    extra = [
        0 if has >= needs else 2 * needs - has
        for has, needs in zip(array.shape, shape, strict=True)
    ]
    if not any(extra):
        return array
    return np.pad(array, [(0, amount) for amount in extra], constant_values=fill)
