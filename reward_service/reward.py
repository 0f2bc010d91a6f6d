"""ELLM's reward: the best similarity of a transition's caption to a goal, above a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from reward_service.tables import NO_TEXT, TextTable, grown

MAX_CAPTIONS = 4096


class Similarity(Protocol):
    """The reward service, in this process or as an actor."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        """The matcher's score of every caption against every goal, as `[captions, goals]`."""


class GoalRewards(NamedTuple):
    rewards: np.ndarray
    achieved: np.ndarray
    """The id of the goal that paid, or `NO_TEXT`."""
    nearest: np.ndarray
    """The id of the most similar goal, whether or not it paid, or `NO_TEXT`."""
    similarities: np.ndarray

    @classmethod
    def nothing(cls, count: int) -> "GoalRewards":
        no_goal, zeros = np.full(count, NO_TEXT), np.zeros(count, np.float32)
        return cls(zeros, no_goal, no_goal, zeros)


@dataclass
class SimilarityReward:
    """Remembers the similarities of recent captions, and asks the service about new pairs only."""

    similarity: Similarity
    goals: TextTable
    threshold: float
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """A caption or goal among these is compared in the words that it maps to."""

    def __post_init__(self) -> None:
        self._forget()
        self.goals.holders.append(lambda _: self._forget())

    def _forget(self) -> None:
        self._captions = TextTable()
        self._known = np.full((1, 1), np.nan, np.float32)

    def __call__(self, captions: Sequence[str], goals: np.ndarray) -> GoalRewards:
        """Pays each caption against its row of goal ids. An empty caption earns nothing."""
        if len(self._captions) > MAX_CAPTIONS:
            self._forget()
        caption_ids = self._captions.intern(captions)[:, None]
        self._known = grown(self._known, (len(self._captions), len(self.goals)), np.nan)
        real = (caption_ids != NO_TEXT) & (goals != NO_TEXT)
        unknown = real & np.isnan(self._known[caption_ids, goals])
        if unknown.any():
            self._learn(np.unique(caption_ids[unknown.any(1)]), np.unique(goals[unknown]))

        similarities = np.where(real, self._known[caption_ids, goals], -1)
        rows, best = np.arange(len(goals)), similarities.argmax(1)
        top, nearest = similarities[rows, best], np.where(real.any(1), goals[rows, best], NO_TEXT)
        paid = top > self.threshold
        return GoalRewards(np.where(paid, top, 0), np.where(paid, nearest, NO_TEXT), nearest, top)

    def _learn(self, captions: np.ndarray, goals: np.ndarray) -> None:
        sides = self._captions.names(captions), self.goals.names(goals)
        self._known[np.ix_(captions, goals)] = self.similarity.scores(
            *([self.synonyms.get(text, text) for text in side] for side in sides)
        )
