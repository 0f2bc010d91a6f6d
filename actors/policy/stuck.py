"""Notices an agent that is going round in circles, or nowhere."""

import zlib
from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from cachetools import LRUCache

from actors.policy.conditioning import NetworkInput
from reward_service.tables import grown

WINDOW = 8
"""The steps that are remembered, per repeat that it takes to count as stuck."""
REMEMBERED = 1024
RETRY_SHARE = 0.37
"""The share of its value that an action keeps each time it is tried in the same state."""


class StuckDetector:
    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._recent = np.zeros((0, WINDOW * repeats), np.int64)

    def __call__(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Flags the environments that have lately repeated this observation, and resets those."""
        self._recent = grown(self._recent, (indices.max(initial=0) + 1, 0), -1)
        contents = (each.tobytes().rstrip(b"\0") for each in observations)  # without any filling
        digests = np.array(list(map(zlib.crc32, contents)), np.int64)
        recent = np.column_stack([self._recent[indices, 1:], digests])
        stuck = (recent == digests[:, None]).sum(1) >= self._repeats
        recent[stuck] = -1
        self._recent[indices] = recent
        return stuck


class LoopBreaker:
    """A Q-function for one episode, which values an action less where it has been chosen before.

    A policy without memory does the same whenever it sees the same, and so may go in circles.
    """

    def __init__(self, q_function: Callable[[NetworkInput], torch.Tensor]) -> None:
        self._q_function = q_function
        self._tries: LRUCache[int, Counter[int]] = LRUCache(REMEMBERED)

    def __call__(self, inputs: NetworkInput) -> torch.Tensor:
        """Returns the values for a batch of one state, and counts the best action as tried."""
        digest = zlib.crc32(b"".join(each.numpy().tobytes() for each in inputs.values()))
        tries = self._tries.setdefault(digest, Counter())
        values = self._q_function(inputs).clone()
        for action, count in tries.items():
            values[0, action] = lowered(values[0, action], RETRY_SHARE**count)
        tries[int(values.argmax())] += 1
        return values


def lowered(values: torch.Tensor, share: float | torch.Tensor) -> torch.Tensor:
    """Returns the values with only a share of any gain left. A loss grows by as much."""
    return values - values.abs() * (1 - share)
