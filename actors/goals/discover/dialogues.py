"""Exploration through a game's questions, such as "In what direction?".

A deed that takes a command and two answers hardly ever comes from three separate draws.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.explorer import Explorer
from llm_service.queries import Goals

REPEATED_SHARE = 0.15
"""The share of exploratory actions that replay a dialogue which has achieved a current goal."""
REMEMBERED, LONGEST = 4, 4
"""A goal keeps so many of its latest dialogues, with up to so many questions."""


class Dialogues(Explorer):
    """Explores a game's questions: after an exploratory action, the answers explore too."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._worked: defaultdict[str, deque[list[int]]] = defaultdict(
            partial(deque, maxlen=REMEMBERED)
        )
        """By goal, the actions of the dialogues that have achieved it."""
        self._said: dict[int, list[int]] = {}
        """By environment that awaits an answer, the actions of its dialogue so far."""
        self._planned: dict[int, list[int]] = {}
        """By environment that is exploring, its next answers. Any further ones are random."""

    def steer(
        self, episodes: list[EpisodeGoals], actions: np.ndarray, explores: np.ndarray
    ) -> np.ndarray:
        if self.source.envs.has_commands:  # whose places mean nothing in another state
            return actions
        action_count = self.source.envs.action_count
        for row, episode in enumerate(episodes):
            plan = self._planned.get(episode.index)
            if plan is not None:
                actions[row] = plan.pop(0) if plan else self.rng.integers(action_count)
            elif explores[row]:
                recalls = self._worked and episode.index not in self._said
                plan = self._recall(self.source.aims(episode)) if recalls else []
                actions[row], *self._planned[episode.index] = plan or [actions[row]]
        return actions

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], paid: list[Payment]
    ) -> None:
        for row, index in enumerate(indices.tolist()):
            said = self._said.pop(index, [])
            if captions[row].endswith("?") and len(said) < LONGEST:
                self._said[index] = [*said, int(actions[row])]
                continue
            self._planned.pop(index, None)
            if said and paid[row].achieved:
                self._worked[paid[row].achieved].append([*said, int(actions[row])])

    def start_episodes(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._said.pop(index, None)
            self._planned.pop(index, None)

    def _recall(self, goals: Goals) -> list[int]:
        """Now and then, returns the actions of a dialogue that has achieved one of the goals."""
        known = [each for goal in goals for each in self._worked.get(goal, ())]
        if known and self.rng.random() < REPEATED_SHARE:
            return known[self.rng.integers(len(known))]
        return []
