"""Exploration through a game's questions, such as "In what direction?".

A deed that takes a command and two answers hardly ever comes from three separate draws.
"""

from collections import defaultdict, deque
from functools import partial

import numpy as np

from llm_service.strategies.phrases import is_question
from reward_service.tables import NO_TEXT

REPEATED_SHARE = 0.15
"""Of exploratory actions, where a dialogue has achieved one of the state's goals."""
REMEMBERED, LONGEST = 4, 4
"""A goal keeps so many of its latest dialogues, with up to so many questions."""


class Dialogues:
    """Where an exploratory action leads to a question, the answers explore too."""

    def __init__(self, action_count: int, rng: np.random.Generator) -> None:
        self._action_count, self._rng = action_count, rng
        self._worked: defaultdict[int, deque[list[int]]] = defaultdict(
            partial(deque, maxlen=REMEMBERED)
        )
        """By goal, the actions of the dialogues that have achieved it."""
        self._said: dict[int, list[int]] = {}
        """By environment that awaits an answer, the actions of its dialogue so far."""
        self._planned: dict[int, list[int]] = {}
        """By environment that is exploring, its next answers. Any further ones are random."""

    def steer(
        self, indices: np.ndarray, goals: np.ndarray, actions: np.ndarray, explores: np.ndarray
    ) -> np.ndarray:
        """`actions`, with some replaced."""
        for row, index in enumerate(indices.tolist()):
            if (plan := self._planned.get(index)) is not None:
                actions[row] = plan.pop(0) if plan else self._rng.integers(self._action_count)
            elif explores[row]:
                plan = [] if index in self._said else self._recall(goals[row])
                actions[row], *self._planned[index] = plan or [actions[row]]
        return actions

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], achieved: np.ndarray
    ) -> None:
        for row, index in enumerate(indices.tolist()):
            said = self._said.pop(index, [])
            if "?" in captions[row] and is_question(captions[row]) and len(said) < LONGEST:
                self._said[index] = [*said, int(actions[row])]
                continue
            self._planned.pop(index, None)
            if said and achieved[row] != NO_TEXT:
                self._worked[int(achieved[row])].append([*said, int(actions[row])])

    def end_episodes(self, indices: np.ndarray) -> None:
        for index in indices.tolist():
            self._said.pop(index, None)
            self._planned.pop(index, None)

    def forget(self) -> None:
        """Drops the dialogues that worked, which it remembers by the goals' ids."""
        self._worked.clear()

    def _recall(self, goals: np.ndarray) -> list[int]:
        known = [each for goal in goals.tolist() for each in self._worked.get(goal, ())]
        if known and self._rng.random() < REPEATED_SHARE:
            return known[self._rng.integers(len(known))]
        return []
