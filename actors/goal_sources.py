"""Where goals come from: the LLM, or a baseline that does without it."""

from typing import Protocol

import numpy as np

from actors.envs.base import CaptionedEnvs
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
    """The same goals in every state: all that there are (`everything`), or none (`random`)."""

    def __init__(self, goal_ids: np.ndarray) -> None:
        self.width = len(goal_ids)
        self.lookups = np.zeros(len(Tier), np.int64)
        self._ids = goal_ids

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return indices, np.tile(self._ids, (len(indices), 1))

    def wait(self, timeout: float) -> None:
        """These goals are always at hand."""


class OracleGoals(FixedGoals):
    """Those of all goals that the game's own rules put within reach."""

    def __init__(self, envs: CaptionedEnvs, texts: TextTable) -> None:
        super().__init__(texts.intern(envs.all_goals))
        self._envs = envs

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return indices, np.where(self._envs.oracle(indices), self._ids, NO_TEXT)
