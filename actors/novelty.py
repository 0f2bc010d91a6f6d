"""The novelty filter: a goal pays once per episode. It also knows which goals are rare."""

from collections.abc import Mapping, Sequence

import numpy as np

from reward_service.tables import NO_TEXT, TextTable, grown

RECENT_EPISODES = 200
"""About how many an actor remembers, to tell how often a goal is achieved."""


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
        self._times = np.zeros((env_count, 1), np.uint8)
        """How often each environment has achieved each goal in its episode."""
        self._shares = np.zeros(1, np.float32)
        self._episodes = 0

    def __call__(self, indices: np.ndarray, goals: np.ndarray, repeats: int = 0) -> np.ndarray:
        """`goals`, with `NO_TEXT` in place of each achieved more than `repeats` times."""
        self._times = grown(self._times, (len(self._times), len(self._texts)), 0)
        self._shares = grown(self._shares, self._times.shape[1:], 0)
        spent = self._times[indices[:, None], goals] > repeats
        return np.where(spent & self._enabled, NO_TEXT, goals)

    def mark(self, indices: np.ndarray, achieved: np.ndarray) -> None:
        paid = achieved != NO_TEXT
        for index, goal in zip(indices[paid].tolist(), achieved[paid].tolist(), strict=True):
            times, alike = self._times[index], self._settled.get(goal, goal)
            times[alike] += times[alike] < np.iinfo(times.dtype).max

    def end_episodes(self, indices: np.ndarray) -> None:
        for times in self._times[indices]:
            self._episodes += 1
            shares = self._shares[: len(times)]
            shares += ((times > 0) - shares) / min(self._episodes, RECENT_EPISODES)
        self._times[indices] = 0

    def shares(self, goals: np.ndarray) -> np.ndarray:
        """Of recent episodes that achieved each. Few episodes cannot show that one is rare."""
        return np.maximum(self._shares[goals], 1 / (1 + self._episodes))
