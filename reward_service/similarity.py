"""Finds the goal that is most like a transition's caption."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

MAX_SCORES, MAX_MATCHES = 2**18, 2**14
"""An actor clears its remembered scores and matches once it has this many of either."""


class Similarity(Protocol):
    """The reward service, in this process or as an actor."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a unit vector for each text."""

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        """Returns the matcher's score of each caption against each goal, as `[captions, goals]`."""


class Match(NamedTuple):
    """A goal, and a caption's score against it."""

    goal: str = ""
    score: float = 0.0


class NearestGoals:
    """Remembers the scores of recent captions, and asks the service about new pairs only."""

    def __init__(self, similarity: Similarity, synonyms: Mapping[str, str] | None = None) -> None:
        """A caption or goal among the `synonyms` is compared in the words that it maps to."""
        self._similarity = similarity
        self._synonyms = synonyms or {}
        self._scores: dict[str, dict[str, float]] = {}
        self._score_count = 0
        self._matches: dict[tuple[str, tuple[str, ...]], Match] = {}

    def __call__(self, caption: str, goals: tuple[str, ...]) -> Match:
        """Returns the first of the goals with the highest score, or no goal if there is none."""
        match = self._matches.get((caption, goals))
        if match is None:
            self.prepare([(caption, goals)])
            scores = self._scores.get(caption, {})
            best = max(goals, key=scores.__getitem__, default="")
            match = self._matches[caption, goals] = Match(best, scores.get(best, 0.0))
        return match

    def prepare(self, cases: Iterable[tuple[str, tuple[str, ...]]]) -> None:
        """Gets the scores that these captions will need for their goals, in a single call."""
        if self._score_count > MAX_SCORES or len(self._matches) > MAX_MATCHES:
            self._scores, self._matches, self._score_count = {}, {}, 0
        unknown = [
            (caption, goal)
            for caption, goals in cases
            if (caption, goals) not in self._matches
            for goal in goals
            if goal not in self._scores.get(caption, ())
        ]
        if not unknown:
            return
        captions, goals = (list(dict.fromkeys(side)) for side in zip(*unknown, strict=True))
        table = self._similarity.scores(self._reworded(captions), self._reworded(goals))
        for caption, row in zip(captions, np.asarray(table).tolist(), strict=True):
            self._scores.setdefault(caption, {}).update(zip(goals, row, strict=True))
        self._score_count += len(captions) * len(goals)

    def _reworded(self, texts: list[str]) -> list[str]:
        return [self._synonyms.get(text, text) for text in texts]
