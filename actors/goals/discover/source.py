"""An actor's side of discovered goals: it plays by the latest table, and counts what it meets."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from actors.envs.commands import command_number
from actors.goals.adaptive import AdaptiveGoals
from actors.goals.discover.phrases import facts, fold, outline
from actors.goals.discover.table import SLOTS, CaptionCount, Counts, GoalTable
from actors.goals.episode import EpisodeGoals
from actors.goals.sources import Appraisal
from llm_service.client import MEMO_LIMIT
from llm_service.queries import Goals

SHOWN_FROM = 256
"""A state's goals are chosen from this many of the best-graded ones."""


class _StateGoals(NamedTuple):
    shown: Goals
    relevant: frozenset[str]


class DiscoveredGoals(AdaptiveGoals):
    """Shows every goal in every state if they fit its width, and otherwise the relevant ones.

    A policy that sees them all can tell from afar which it has yet to achieve.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.table = GoalTable()
        self._by_state: dict[str, _StateGoals] = {}
        self._appraisal = lru_cache(maxsize=MEMO_LIMIT)(self._look_up)
        self._flags: dict[str, list[int]] = {}
        self._counts = Counts()
        self._states: set[str] = set()
        self._met: set[str] = set()

    def receive(self, broadcast: GoalTable) -> None:
        if broadcast.edition == self.table.edition:
            return
        if broadcast.goals != self.table.goals:
            self._by_state.clear()
        self.table = broadcast
        first_slot = self.envs.action_count
        self._appraisal.cache_clear()
        for goal in broadcast.goals:
            self._flags[goal.text] = [*goal.actions, first_slot + goal.slot]

    def suggest(self, indices: np.ndarray, states: Sequence[str]) -> Sequence[Goals | None]:
        self._states.update(states)
        known = self._by_state.get
        return [(known(state) or self._goals_in(state)).shown for state in states]

    def aims(self, episode: EpisodeGoals) -> Goals:
        relevant = self._goals_in(episode.state).relevant
        if relevant.issuperset(episode.active):
            return episode.active
        return tuple(filter(relevant.__contains__, episode.active))

    def appraise(self, caption: str, spent: Collection[str]) -> Appraisal:
        """Looks a caption up. A goal pays whether shown or not; other captions cost by grade."""
        appraisal = self._appraisal(caption)
        if appraisal.goal in spent and appraisal.goal in self.table.undoing:
            return Appraisal("", appraisal.cost + 1)
        return appraisal

    def flags(self, goals: Sequence[str]) -> np.ndarray:
        if self.envs.deeds:
            deeds = np.array(list(map(self.table.key, self.envs.deeds)))
            return np.array(list(map(self.table.key, goals)))[:, None] == deeds
        flags = np.zeros((len(goals), self.envs.action_count + SLOTS), bool)
        for row, goal in zip(flags, goals, strict=True):
            row[self._flags.get(goal, [])] = True
        return flags

    def goals_behind(self, command: str) -> Goals:
        return self.table.by_action.get(command_number(command), ())

    def flag_of(self, caption: str) -> int | None:
        flags = np.flatnonzero(self.flags([self.table.goal_of(caption)]))
        return int(flags[-1]) if len(flags) else None

    def known_goals(self) -> list[str]:
        return sorted(goal.text for goal in self.table.goals)

    def is_new(self, caption: str) -> bool:
        return fold(caption) not in self._met and len(self._met) < MEMO_LIMIT

    def note(self, episode: EpisodeGoals, action: int | None, caption: str) -> None:
        if not fold(caption):
            return
        if self.is_new(caption):
            self._met.add(fold(caption))
            self.has_news = True
        count = self._count_of(caption)
        count.add(1, 0, _holding(episode.state))
        if action is not None:
            count.actions[command_number(episode.command) if episode.command else action] += 1

    def note_payment(self, caption: str) -> None:
        self._count_of(caption).paid += 1

    def take_notes(self) -> Counts:
        counts = self._counts
        states = sorted(self._states)
        self._counts = Counts()
        self._states = set()
        self.has_news = False
        counts.facts.update(chain.from_iterable(map(facts, states)))
        counts.states = len(states)
        counts.reached_goal = any(self.table.goal_of(e.text) for e in counts.captions.values())
        return counts

    def _count_of(self, caption: str) -> CaptionCount:
        counts, key = self._counts.captions, fold(caption)
        if key not in counts:
            counts[key] = CaptionCount(caption)
        return counts[key]

    def _look_up(self, caption: str) -> Appraisal:
        return Appraisal(self.table.goal_of(caption), self.table.cost_of(caption))

    def _goals_in(self, state: str) -> _StateGoals:
        found = self._by_state.get(state)
        if found is None:
            holding = _holding(state)
            goals = self.table.goals[:SHOWN_FROM]
            relevant = {e.text for e in goals if not e.facts or not holding.isdisjoint(e.facts)}
            all_fit = len(goals) <= self.width
            shown = dict.fromkeys(e.text for e in goals if all_fit or e.text in relevant)
            found = _StateGoals(tuple(shown)[: self.width], frozenset(relevant))
            if len(self._by_state) > MEMO_LIMIT:
                self._by_state.clear()
            self._by_state[state] = found
        return found


@lru_cache(maxsize=MEMO_LIMIT)
def _holding(state: str) -> frozenset[str]:
    """Returns the outlines of the facts that hold in a state."""
    return frozenset(map(outline, facts(state)))
