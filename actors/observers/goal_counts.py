"""Counts how often each goal is suggested and reached, and notes what the LLM said to give it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from actors.goals.novelty import ActiveGoals
from actors.goals.sources import GoalSource, LLMGoals
from llm_service.queries import Exchange
from reward_service.reward import GoalRewards
from reward_service.tables import NO_TEXT

EXPLAINED_PER_FRAGMENT = 4
MOST_EXPLAINED = 256


@dataclass
class GoalCounts:
    suggested: Counter[str] = field(default_factory=Counter)
    """In so many states."""
    reached: Counter[str] = field(default_factory=Counter)
    exchanges: dict[str, list[Exchange]] = field(default_factory=dict)
    """Each actor sends a goal's once."""

    def add(self, other: "GoalCounts") -> None:
        self.suggested.update(other.suggested)
        self.reached.update(other.reached)
        self.exchanges |= other.exchanges


class GoalCounter:
    def __init__(self, source: GoalSource) -> None:
        self._source = source
        self._suggested: list[np.ndarray] = []
        self._reached: list[np.ndarray] = []
        self._exchanges: dict[str, list[Exchange]] = {}
        self._explained: set[str] = set()

    def before_step(self, active: ActiveGoals) -> None:
        if not self._suggested and isinstance(self._source, LLMGoals):
            self._explain(self._source, active)
        self._suggested.append(active.suggested.ravel())

    def after_step(self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards) -> None:
        self._reached.append(rewarded.achieved[self._source.envs.succeeded(active.indices)])

    def take(self) -> GoalCounts:
        counts = GoalCounts(
            self._named(self._suggested), self._named(self._reached), self._exchanges
        )
        self._suggested, self._reached, self._exchanges = [], [], {}
        return counts

    def _named(self, parts: list[np.ndarray]) -> Counter[str]:
        ids = np.concatenate(parts or [np.zeros(0, int)])
        found = zip(*np.unique(ids[ids != NO_TEXT], return_counts=True), strict=True)
        return Counter({self._source.texts.texts[each]: int(count) for each, count in found})

    def _explain(self, source: LLMGoals, active: ActiveGoals) -> None:
        if len(self._explained) > MOST_EXPLAINED:
            return
        suggested = np.unique(active.suggested[active.suggested != NO_TEXT])
        new = [goal for goal in suggested if source.texts.texts[goal] not in self._explained]
        for goal in new[:EXPLAINED_PER_FRAGMENT]:
            having = active.indices[(active.suggested == goal).any(1)][:1]
            name, [caption] = source.texts.texts[goal], source.envs.captions_for_llm(having)
            if (found := source.exchanges(caption, name)) is not None:
                self._explained.add(name)
                self._exchanges[name] = found
