"""The shared reward model: embeds each string once, and compares strings in batches."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import torch


class RewardError(RuntimeError):
    pass


@dataclass
class RewardStats:
    """Totals since the service started."""

    life: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Another one after a restart."""
    batches: int = 0
    pairs: int = 0


class Similarity(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""

    def cosine(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        """The similarity of every caption to every goal, as `[captions, goals]`."""


class SimilarityService:
    """Keeps the vectors on the encoder's device. It holds nothing that cannot be recomputed."""

    def __init__(self, encode: Callable[[Sequence[str]], torch.Tensor]) -> None:
        self._encode = encode
        self._vectors: dict[str, torch.Tensor] = {}
        self._stats = RewardStats()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed(texts).cpu().numpy()

    def cosine(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        self._stats.batches += 1
        self._stats.pairs += len(captions) * len(goals)
        vectors = self._embed([*captions, *goals])
        return (vectors[: len(captions)] @ vectors[len(captions) :].T).clamp(-1, 1).cpu().numpy()

    def stats(self) -> RewardStats:
        return replace(self._stats)

    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._encode(new), strict=True))
        return torch.stack([self._vectors[text] for text in texts])
