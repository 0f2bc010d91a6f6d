"""The novelty filter: a goal pays once per episode."""

from collections.abc import Mapping

import numpy as np

from reward_service.tables import NO_TEXT, TextTable, grown


class NoveltyFilter:
    def __init__(
        self, env_count: int, texts: TextTable, aliases: Mapping[str, str], *, enabled: bool = True
    ) -> None:
        self._enabled = enabled
        self._texts = texts
        self._aliased = dict(
            zip(texts.intern(aliases), texts.intern(aliases.values()), strict=True)
        )
        self._achieved = np.zeros((env_count, 1), bool)

    def __call__(self, indices: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """`goals`, with `NO_TEXT` in place of each that its environment has achieved."""
        self._achieved = grown(self._achieved, (len(self._achieved), len(self._texts)), False)
        return np.where(self._achieved[indices[:, None], self._canonical(goals)], NO_TEXT, goals)

    def mark(self, indices: np.ndarray, achieved: np.ndarray) -> None:
        self._achieved[indices, self._canonical(achieved)] = self._enabled

    def reset(self, indices: np.ndarray) -> None:
        self._achieved[indices] = False

    def _canonical(self, goals: np.ndarray) -> np.ndarray:
        for alias, goal in self._aliased.items():
            goals = np.where(goals == alias, goal, goals)
        return goals
