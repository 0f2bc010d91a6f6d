"""Where goals come from: the LLM, or a baseline that does without it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cachetools import FIFOCache

from actors.envs.batched import BatchedEnv
from ellm_common.errors import UserCodeError
from llm_service.client import MEMO_LIMIT, GoalClient, Tier
from llm_service.queries import Exchange
from reward_service.tables import NO_TEXT, TextTable


class GoalSource:
    """What a method names as its `goals`. Each actor has one. By itself, it gives none."""

    width = 0
    """The most goals that a state can have."""

    def __init__(self, envs: BatchedEnv, texts: TextTable, options: Any = None) -> None:
        self.envs = envs
        self.texts = texts
        self.options = options
        """Those of its method."""
        self.lookups = np.zeros(len(Tier), np.int64)
        """How many states each `Tier` has served."""

    def goals(self, indices: np.ndarray) -> Sequence[Sequence[str]]:
        """For each of these environments."""
        return [()] * len(indices)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `indices` whose goals are at hand, and a row of goal ids for each."""
        rows = list(map(self._row, self.goals(indices)))
        return indices, np.array(rows, np.int32).reshape(len(indices), self.width)

    def wait(self, timeout: float) -> None:
        """Until more goals may be at hand."""

    def _row(self, goals: Sequence[str]) -> np.ndarray:
        if isinstance(goals, str) or len(goals) > self.width:
            raise UserCodeError(
                f"a state's goals must be a list no longer than the goal source's `width`, "
                f"which is {self.width}, not {goals!r:.80}"
            )
        return self.texts.intern([*goals, *[""] * (self.width - len(goals))])


class LLMGoals(GoalSource):
    """The LLM's. An environment whose caption has no answer yet is parked."""

    def connect(self, client: GoalClient, width: int) -> None:
        self.width = width
        self._client = client
        self._rows: FIFOCache[str, np.ndarray] = FIFOCache(MEMO_LIMIT)
        self.texts.holders.append(lambda _: self._rows.clear())
        self._parked = np.zeros(self.envs.count, bool)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        captions = self.envs.captions_for_llm(indices)
        found = {caption: self._rows.get(caption) for caption in dict.fromkeys(captions)}
        new = [caption for caption, row in found.items() if row is None]
        tiers = {}
        for caption, answer in zip(new, self._client.request(new) if new else [], strict=True):
            tiers[caption] = answer.tier
            if answer.goals is not None:
                found[caption] = self._rows[caption] = self._row(answer.goals)
        served_by = np.array([tiers.get(caption, Tier.MEMO) for caption in captions], int)
        self.lookups += np.bincount(served_by[~self._parked[indices]], minlength=len(Tier))
        self._parked[indices] = [found[caption] is None for caption in captions]
        rows = [row for row in map(found.get, captions) if row is not None]
        return indices[~self._parked[indices]], np.array(rows, np.int32).reshape(-1, self.width)

    def wait(self, timeout: float) -> None:
        self._client.wait(timeout)

    def exchanges(self, caption: str, goal: str) -> list[Exchange] | None:
        return self._client.exchanges(caption, goal)


class AllDeeds(GoalSource):
    """Every one of the environment's deeds, in every state."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ids = self.texts.intern(self.envs.deeds)
        self.width = len(self._ids)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return indices, np.tile(self._ids, (len(indices), 1))


class OracleGoals(AllDeeds):
    """The deeds that are right just now, by ground truth."""

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return indices, np.where(self.envs.oracle(indices), self._ids, NO_TEXT)


class Subgoals(AllDeeds):
    """A downstream task's next step, by each of its names."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.width = 1 + len(self.envs.aliases)

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        goals = np.where(self.envs.subgoals(indices), self._ids, NO_TEXT)
        return indices, np.sort(np.pad(goals, [(0, 0), (self.width, 0)]))[:, -self.width :]
