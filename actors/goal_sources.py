"""Where goals come from: the LLM, or a baseline that does without it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import numpy as np

from actors.envs.base import CaptionedEnvs
from actors.goal_filter import GoalFilter
from llm_service.client import MEMO_LIMIT, GoalClient, Tier
from reward_service.tables import NO_TEXT, TextTable


class GoalSource(Protocol):
    width: int
    """The most goals that a state can have."""
    lookups: np.ndarray
    """How many states each `Tier` has served."""

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `indices` whose goals are at hand, and a row of goal ids for each."""

    def wait(self, timeout: float) -> None:
        """Until more goals may be at hand."""


class LLMGoals:
    def __init__(
        self, envs: CaptionedEnvs, texts: TextTable, client: GoalClient, width: int
    ) -> None:
        self.width = width
        self.lookups = np.zeros(len(Tier), np.int64)
        self._envs = envs
        self._texts = texts
        self._client = client
        self._rows: dict[str, np.ndarray] = {}
        self._parked = np.zeros(envs.count, bool)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        captions = self._envs.captions_for_llm(indices)
        tiers = self._fetch(captions)
        served_by = np.array([tiers.get(caption, Tier.MEMO) for caption in captions], int)
        self.lookups += np.bincount(served_by[~self._parked[indices]], minlength=len(Tier))
        self._parked[indices] = [caption not in self._rows for caption in captions]
        rows = [self._rows[caption] for caption in captions if caption in self._rows]
        return indices[~self._parked[indices]], np.array(rows, np.int32).reshape(-1, self.width)

    def wait(self, timeout: float) -> None:
        self._client.wait(timeout)

    def _fetch(self, captions: list[str]) -> dict[str, Tier]:
        if len(self._rows) > MEMO_LIMIT:
            self._rows.clear()
        new = [caption for caption in dict.fromkeys(captions) if caption not in self._rows]
        answers = dict(zip(new, self._client.request(new), strict=True)) if new else {}
        for caption, (goals, _) in answers.items():
            if goals is not None:
                self._rows[caption] = self._texts.intern(
                    [*goals, *[""] * (self.width - len(goals))]
                )
        return {caption: answer.tier for caption, answer in answers.items()}


class FixedGoals:
    """The same goals in every state: all that there are, or none."""

    def __init__(self, goal_ids: np.ndarray) -> None:
        self.width = len(goal_ids)
        self.lookups = np.zeros(len(Tier), np.int64)
        self._ids = goal_ids

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return indices, np.tile(self._ids, (len(indices), 1))

    def wait(self, timeout: float) -> None:
        """These goals are always at hand."""


class FlaggedGoals(FixedGoals):
    """Those of all goals that the environment flags: the oracle's, or a task's subgoals."""

    def __init__(
        self,
        goal_ids: np.ndarray,
        flags: Callable[[np.ndarray], np.ndarray],
        most: int | None = None,
    ) -> None:
        """`most` is how many can be flagged at once, if not all."""
        super().__init__(goal_ids)
        self.width = most or self.width
        self._flags = flags

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        goals = np.where(self._flags(indices), self._ids, NO_TEXT)
        if self.width < len(self._ids):
            goals = np.sort(goals)[:, -self.width :]
        return indices, goals


class FilteredGoals:
    """Another source's goals, less those that the user does not want."""

    def __init__(
        self, source: GoalSource, envs: CaptionedEnvs, texts: TextTable, wanted: GoalFilter
    ) -> None:
        self.width, self.lookups = source.width, source.lookups
        self._source = source
        self._envs = envs
        self._texts = texts
        self._wanted = wanted
        self._kept = lru_cache(maxsize=MEMO_LIMIT)(self._keep)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ready, goals = self._source.suggest(indices)
        rows = map(self._kept, self._envs.captions_for_llm(ready), map(tuple, goals.tolist()))
        return ready, np.array(list(rows), np.int32).reshape(goals.shape)

    def wait(self, timeout: float) -> None:
        self._source.wait(timeout)

    def _keep(self, caption: str, goals: tuple[int, ...]) -> list[int]:
        texts = self._texts.texts
        return [
            goal if goal != NO_TEXT and self._wanted.allows(texts[goal], caption) else NO_TEXT
            for goal in goals
        ]
