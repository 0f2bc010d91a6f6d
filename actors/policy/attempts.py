"""Exploration that tries a goal about as often as trying it has worked.

A goal that takes one action out of a hundred, in a state that soon passes, is otherwise achieved
too seldom for the network to learn it.
"""

from collections.abc import Callable

import numpy as np

from reward_service.tables import NO_TEXT

RECORDS = 2**16
"""Contexts beyond so many share a record."""
MOST_OFTEN = 0.5


class Attempts:
    def __init__(self, able: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        """`able` says, for rows of goals, which actions may achieve one."""
        self._able, self._rng = able, rng
        self._tries, self._successes = np.ones((2, RECORDS))

    def choose(self, goals: np.ndarray, contexts: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`actions`, with some replaced. `contexts` numbers each goal in its circumstances."""
        records = contexts % RECORDS
        rates = np.minimum(self._successes[records] / self._tries[records], MOST_OFTEN)
        margins = np.where(goals == NO_TEXT, 0, rates) - self._rng.random(goals.shape)
        rows = np.flatnonzero(margins.max(1) > 0)
        chosen = rows, margins[rows].argmax(1)
        self._rows, self._goals, self._records = rows, goals[chosen], records[chosen]
        for row, able in zip(rows, self._able(self._goals[:, None]), strict=True):
            if len(options := np.flatnonzero(able)):
                actions[row] = options[self._rng.integers(len(options))]
        return actions

    def note(self, achieved: np.ndarray) -> None:
        """The goal that each row of the last choice has achieved, if any."""
        np.add.at(self._tries, self._records, 1)
        np.add.at(self._successes, self._records, achieved[self._rows] == self._goals)
