"""The novelty filter: a goal pays once per episode."""

from collections.abc import Mapping, Sequence

import numpy as np

from reward_service.tables import NO_TEXT, TextTable, grown


class NoveltyFilter:
    def __init__(
        self,
        env_count: int,
        texts: TextTable,
        settles: Mapping[str, Sequence[str]],
        *,
        enabled: bool = True,
    ) -> None:
        """`settles` has, for a goal, the others that count as achieved with it."""
        self._enabled = enabled
        self._texts = texts
        self._settled = {
            int(ids[0]): ids for ids in (texts.intern([goal, *settles[goal]]) for goal in settles)
        }
        self._achieved = np.zeros((env_count, 1), bool)

    def __call__(self, indices: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """`goals`, with `NO_TEXT` in place of each that its environment has achieved."""
        self._achieved = grown(self._achieved, (len(self._achieved), len(self._texts)), False)
        return np.where(self._achieved[indices[:, None], goals], NO_TEXT, goals)

    def mark(self, indices: np.ndarray, achieved: np.ndarray) -> None:
        paid = achieved != NO_TEXT
        for index, goal in zip(indices[paid].tolist(), achieved[paid].tolist(), strict=True):
            self._achieved[index, self._settled.get(goal, goal)] = self._enabled

    def reset(self, indices: np.ndarray) -> None:
        self._achieved[indices] = False
