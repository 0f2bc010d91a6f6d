"""An actor's side of `learner.orders`: it tells which goal each step achieved, and sets orders."""

from collections.abc import Callable

import numpy as np

from reward_service.tables import NO_TEXT

NO_DEED = -1
MEAN_STEPS = 50
"""For about how long an environment keeps an order that it does not achieve, or keeps to none."""


class Practice:
    """Now and then an environment follows one goal that its episode has not achieved yet.

    Goals are named by their flags in the `matches` input. Only those that have been paid count.
    """

    def __init__(
        self,
        flag_of: Callable[[str], int],
        shape: tuple[int, int],
        share: float,
        rng: np.random.Generator,
    ) -> None:
        """`flag_of` takes a transition caption. `shape` is the number of envs, and of flags."""
        self.flag_of, self._share, self._rng = flag_of, share, rng
        # A last column takes the writes for NO_DEED.
        self._paid = np.zeros(shape[1] + 1, bool)
        self._achieved = np.zeros((shape[0], shape[1] + 1), bool)
        self._orders = np.full(shape[0], NO_DEED)
        self._begins = np.ones(shape[0], bool)

    def orders(self, indices: np.ndarray) -> np.ndarray | None:
        """A row of flags for each of these environments, or None if none has an order."""
        due = self._begins[indices] | (self._rng.random(len(indices)) * MEAN_STEPS < 1)
        self._begins[indices] = False
        for index in indices[due]:
            left = np.flatnonzero(self._paid & ~self._achieved[index])
            ordered = len(left) and self._rng.random() < self._share
            self._orders[index] = self._rng.choice(left) if ordered else NO_DEED
        flags = self._orders[indices, None] == np.arange(len(self._paid) - 1)
        return flags if flags.any() else None

    def note(self, indices: np.ndarray, captions: list[str], paid: np.ndarray) -> np.ndarray:
        """The flag of what each has just done. `paid` has the goal that it was paid for."""
        deeds = np.array([self.flag_of(e) if e else NO_DEED for e in captions], np.int32)
        self._paid[deeds[(paid != NO_TEXT) & (deeds != NO_DEED)]] = True
        deeds[~self._paid[deeds]] = NO_DEED
        self._achieved[indices, deeds] = True
        self._orders[indices[self._orders[indices] == deeds]] = NO_DEED
        return deeds

    def end_episodes(self, indices: np.ndarray) -> None:
        self._achieved[indices], self._orders[indices] = False, NO_DEED
        self._begins[indices] = True
