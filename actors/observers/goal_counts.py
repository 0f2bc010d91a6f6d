"""Counts how often each goal is suggested and reached, and notes what the LLM said to give it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.sources import GoalSource
from llm_service.queries import Exchange, Goals

EXPLAINED_PER_FRAGMENT = 4
MOST_EXPLAINED = 256


@dataclass
class GoalCounts:
    suggested: Counter[str] = field(default_factory=Counter)
    """For each goal, the number of states in which it was suggested."""
    reached: Counter[str] = field(default_factory=Counter)
    exchanges: dict[str, list[Exchange]] = field(default_factory=dict)
    """The LLM's questions and answers behind each goal. An actor sends them only once."""

    def add(self, other: "GoalCounts") -> None:
        self.suggested.update(other.suggested)
        self.reached.update(other.reached)
        self.exchanges |= other.exchanges


class GoalCounter:
    def __init__(self, source: GoalSource) -> None:
        self._source = source
        self._suggested: Counter[Goals] = Counter()
        self._counts = GoalCounts()
        self._explained: set[str] = set()

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        if not self._suggested and len(self._explained) <= MOST_EXPLAINED:
            self._explain(episodes)
        self._suggested.update([each.suggested for each in episodes])

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        paid = [(episodes[row].index, e.achieved) for row, e in enumerate(payments) if e.achieved]
        if paid:
            indices, goals = zip(*paid, strict=True)
            succeeded = self._source.envs.succeeded(np.array(indices))
            self._counts.reached.update(compress(goals, succeeded))

    def take(self) -> GoalCounts:
        counts, self._counts = self._counts, GoalCounts()
        for goals, states in self._suggested.items():
            for goal in goals:
                counts.suggested[goal] += states
        self._suggested.clear()
        return counts

    def _explain(self, episodes: list[EpisodeGoals]) -> None:
        """Notes what the LLM said for a few of the goals that are new."""
        states = {goal: each.state for each in reversed(episodes) for goal in each.suggested}
        new = [goal for goal in states if goal not in self._explained]
        for goal in new[:EXPLAINED_PER_FRAGMENT]:
            exchanges = self._source.exchanges(states[goal], goal)
            if exchanges is not None:
                self._explained.add(goal)
                self._counts.exchanges[goal] = exchanges
