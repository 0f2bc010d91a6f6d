"""Keeps the vectors of texts."""

import numpy as np
import torch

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
