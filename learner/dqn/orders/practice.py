"""An actor's side of `learner.orders`: it tells which goal each step achieved, and sets orders."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.fragment import NO_DEED
from actors.goals.episode import Payment
from actors.goals.explorer import Explorer

MEAN_STEPS = 50
"""The mean number of steps before an environment draws anew whether to follow an order."""


class Practice(Explorer):
    """Now and then an environment follows one goal that its episode has not achieved yet.

    Goals are named by their flags in the `matches` input. Only those that have been paid count.
    """

    def __init__(self, *arguments: Any, share: float, flag_count: int) -> None:
        """An environment has an order for about that `share` of its time."""
        super().__init__(*arguments)
        env_count, self._share = self.source.envs.count, share
        # A last column takes the writes for NO_DEED.
        self._paid = np.zeros(flag_count + 1, bool)
        self._achieved = np.zeros((env_count, flag_count + 1), bool)
        self._orders = np.full(env_count, NO_DEED)
        self._begins = np.ones(env_count, bool)

    def inputs(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a row of flags for each of these environments, unless none has an order."""
        due = self._begins[indices] | (self.rng.random(len(indices)) * MEAN_STEPS < 1)
        self._begins[indices] = False
        for index in indices[due]:
            left = np.flatnonzero(self._paid & ~self._achieved[index])
            ordered = len(left) and self.rng.random() < self._share
            self._orders[index] = self.rng.choice(left) if ordered else NO_DEED
        flags = self._orders[indices, None] == np.arange(len(self._paid) - 1)
        return {"orders": flags} if flags.any() else {}

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], paid: list[Payment]
    ) -> np.ndarray:
        """Returns the flag of the goal that each step achieved, asked for or not."""
        flags = (self.source.flag_of(caption) if caption else None for caption in captions)
        deeds = np.array([NO_DEED if flag is None else flag for flag in flags], np.int32)
        was_paid = np.array([bool(each.achieved) for each in paid], bool)
        self._paid[deeds[was_paid & (deeds != NO_DEED)]] = True
        deeds[~self._paid[deeds]] = NO_DEED
        self._achieved[indices, deeds] = True
        self._orders[indices[self._orders[indices] == deeds]] = NO_DEED
        return deeds

    def start_episodes(self, indices: Sequence[int]) -> None:
        self._achieved[indices], self._orders[indices] = False, NO_DEED
        self._begins[indices] = True
