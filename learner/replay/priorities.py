"""A sum tree: draws rows in proportion to their priorities, in logarithmic time."""

import numba
import numpy as np


class Priorities:
    def __init__(self, capacity: int) -> None:
        self._first_leaf = 1 << (capacity - 1).bit_length()
        # Node n is the sum of nodes 2n and 2n + 1. Node 1 is the root.
        self._sums = np.zeros(2 * self._first_leaf)

    @property
    def total(self) -> float:
        return float(self._sums[1])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self._sums[self._first_leaf + rows]

    def __setitem__(self, rows: np.ndarray, priorities: np.ndarray | float) -> None:
        self._sums[self._first_leaf + rows] = priorities
        _resum(self._sums, self._first_leaf + rows)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws rows by priority. A row of priority zero is never drawn while there is another."""
        return _descend(self._sums, rng.random(count) * self.total) - self._first_leaf


@numba.njit(cache=True)
def _resum(sums: np.ndarray, leaves: np.ndarray) -> None:
    for node in leaves:
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@numba.njit(cache=True)
def _descend(sums: np.ndarray, targets: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(targets), np.int64)
    for index, target in enumerate(targets):
        node = 1
        while 2 * node < len(sums):
            node *= 2
            if target >= sums[node] and sums[node + 1] > 0:
                target -= sums[node]
                node += 1
        leaves[index] = node
    return leaves
