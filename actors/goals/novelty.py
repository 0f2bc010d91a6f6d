"""The novelty filter: a goal pays once per episode."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reward_service.tables import NO_TEXT, TextTable, grown


class ActiveGoals(NamedTuple):
    """The goals of the environments that are about to act, as rows of ids."""

    indices: np.ndarray
    suggested: np.ndarray
    goals: np.ndarray
    """Those that the novelty filter has left."""


class NoveltyFilter:
    def __init__(
        self,
        env_count: int,
        texts: TextTable,
        achieved_together: Mapping[str, Sequence[str]],
        *,
        enabled: bool = True,
    ) -> None:
        """`achieved_together` has, for a goal, the others that count as achieved with it."""
        self._enabled = enabled
        self.texts = texts
        texts.holders.append(self._keep)
        self._together = {
            int(ids[0]): ids
            for ids in (
                texts.intern([goal, *achieved_together[goal]]) for goal in achieved_together
            )
        }
        self._times = np.zeros((env_count, 1), np.uint8)
        """How often each environment has achieved each goal in its episode."""

    def __call__(self, indices: np.ndarray, goals: np.ndarray, repeats: int = 0) -> np.ndarray:
        """`goals`, with `NO_TEXT` in place of each achieved more than `repeats` times."""
        self._times = grown(self._times, (len(self._times), len(self.texts)), 0)
        spent = self._times[indices[:, None], goals] > repeats
        return np.where(spent & self._enabled, NO_TEXT, goals)

    def mark(self, indices: np.ndarray, achieved: np.ndarray) -> None:
        paid = achieved != NO_TEXT
        for index, goal in zip(indices[paid].tolist(), achieved[paid].tolist(), strict=True):
            times, alike = self._times[index], self._together.get(goal, goal)
            times[alike] += times[alike] < np.iinfo(times.dtype).max

    def in_use(self) -> np.ndarray:
        """Returns the ids of the goals that some episode under way has achieved."""
        return np.flatnonzero(self._times.any(0))

    def _keep(self, ids: np.ndarray) -> None:
        """Follows `TextTable.keep`."""
        self._times = grown(self._times, (len(self._times), ids[-1] + 1), 0)[:, ids]

    def end_episodes(self, indices: np.ndarray) -> np.ndarray:
        """Forgets these episodes, and says which goals each had achieved."""
        achieved, self._times[indices] = self._times[indices] > 0, 0
        return achieved
