"""Notices an agent that is going round in circles, or nowhere."""

import zlib

import numpy as np

from reward_service.tables import grown

WINDOW = 8
"""Steps that are remembered, for each repeat that it takes to be stuck."""


class StuckDetector:
    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._recent = np.zeros((0, WINDOW * repeats), np.int64)

    def __call__(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Whether each has lately had this observation so many times. Its count then restarts."""
        self._recent = grown(self._recent, (indices.max(initial=0) + 1, 0), -1)
        digests = np.array([zlib.crc32(each.tobytes()) for each in observations], np.int64)
        recent = np.column_stack([self._recent[indices, 1:], digests])
        stuck = (recent == digests[:, None]).sum(1) >= self._repeats
        recent[stuck] = -1
        self._recent[indices] = recent
        return stuck
