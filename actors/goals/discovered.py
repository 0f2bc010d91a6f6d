"""An actor's side of `goals.strategy=discover`: it plays by a book, and notes what it meets."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from cachetools import FIFOCache

from actors.envs.batched import BatchedEnv
from actors.goals.book import SLOTS, GoalBook, Sighting, Sightings
from actors.goals.filter import GoalFilter
from actors.goals.novelty import ActiveGoals, NoveltyFilter
from actors.goals.practice import NO_DEED
from actors.goals.rewards import GoalReward
from actors.goals.sources import GoalSource
from llm_service.client import MEMO_LIMIT
from llm_service.strategies.phrases import facts, fold, outline
from reward_service.reward import GoalRewards
from reward_service.settings import RewardSettings
from reward_service.tables import NO_TEXT, TextTable

SHOWN_FROM = 256
"""A state's goals are chosen among so many of the best."""


def flag_actions(envs: BatchedEnv) -> list[int | None]:
    """The action behind each flag that describes the goals to the policy."""
    return (
        list(envs.caption_actions) if envs.deeds else [*range(envs.action_count), *[None] * SLOTS]
    )


class DiscoveredGoals(GoalSource):
    """Every state has all the goals, if they fit its row; else, those that are relevant in it.

    A policy that sees them all can tell from afar which it has yet to achieve.
    """

    def __init__(self, envs: BatchedEnv, texts: TextTable, width: int) -> None:
        super().__init__(envs, texts)
        self.width = width
        self.book = GoalBook()
        self.states = np.full(envs.count, "", object)
        """The caption of each environment's latest state."""
        self.relevant = np.zeros((envs.count, width), bool)
        """Which of that state's goals are, and so are worth exploring towards."""
        self._rows: FIFOCache[str, np.ndarray] = FIFOCache(MEMO_LIMIT)
        texts.holders.append(lambda _: self._rows.clear())
        self._flags: dict[str, list[int]] = {}
        self._sightings = Sightings()
        self._seen: set[str] = set()

    def read(self, book: GoalBook) -> None:
        if book.edition == self.book.edition:
            return
        if book.goals != self.book.goals:
            self._rows.clear()
        self.book, slots = book, self.envs.action_count
        self._flags |= {goal.text: [*goal.actions, slots + goal.slot] for goal in book.goals}

    def suggest(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.states[indices] = captions = self.envs.captions_for_llm(indices)
        self._seen.update(captions)
        rows = np.array(list(map(self._goals, captions)), np.int32).reshape(-1, 2, self.width)
        self.relevant[indices] = rows[:, 1]
        return indices, rows[:, 0]

    def flags(self, goals: Sequence[str]) -> np.ndarray:
        """As `[goals, flag_actions]`."""
        if self.envs.deeds:
            deeds = np.array(list(map(self.book.key, self.envs.deeds)))
            return np.array(list(map(self.book.key, goals)))[:, None] == deeds
        flags = np.zeros((len(goals), self.envs.action_count + SLOTS), bool)
        for row, goal in zip(flags, goals, strict=True):
            row[self._flags.get(goal, [])] = True
        return flags

    def flag_of(self, caption: str) -> int:
        """The one that stands for the goal which a transition caption achieves, if any."""
        flags = np.flatnonzero(self.flags([self.book.goal_of(caption)]))
        return int(flags[-1]) if len(flags) else NO_DEED

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], achieved: np.ndarray
    ) -> None:
        for row, caption in enumerate(captions):
            if caption and (key := fold(caption)):
                if (sighting := self._sightings.captions.get(key)) is None:
                    sighting = self._sightings.captions[key] = Sighting(caption)
                sighting.add(1, int(achieved[row] != NO_TEXT), _holding(self.states[indices[row]]))
                sighting.actions[int(actions[row])] += 1

    def take(self) -> Sightings:
        sightings, seen = self._sightings, sorted(self._seen)
        self._sightings, self._seen = Sightings(), set()
        sightings.facts.update(chain.from_iterable(map(facts, seen)))
        sightings.states = len(seen)
        sightings.reached_goal = any(self.book.goal_of(e.text) for e in sightings.captions.values())
        return sightings

    def _goals(self, state: str) -> np.ndarray:
        """A row of goal ids, over a row that says which are relevant."""
        if (rows := self._rows.get(state)) is None:
            holding, goals = _holding(state), self.book.goals[:SHOWN_FROM]
            relevant = {e.text: not e.facts or not holding.isdisjoint(e.facts) for e in goals}
            shown = [e for e in relevant if relevant[e] or len(goals) <= self.width][: self.width]
            flags = [*map(relevant.get, shown), *[False] * (self.width - len(shown))]
            rows = self._rows[state] = np.array([self._row(shown), flags], np.int32)
        return rows


@lru_cache(maxsize=MEMO_LIMIT)
def _holding(state: str) -> frozenset[str]:
    return frozenset(map(outline, facts(state)))


class GradedReward:
    """A goal pays wherever it is achieved, shown or not. Other captions cost by their grade."""

    def __init__(
        self,
        source: DiscoveredGoals,
        settings: RewardSettings,
        novel: NoveltyFilter,
        wanted: GoalFilter,
    ) -> None:
        self._source, self._novel, self._wanted = source, novel, wanted
        self._penalty = settings.penalty
        self._reward = GoalReward(
            _achieve, settings.model_copy(update={"penalty": 0}), novel, wanted
        )
        self.end_episodes, self.rarity = self._reward.end_episodes, self._reward.rarity

    def __call__(self, done: list[str], active: ActiveGoals) -> GoalRewards:
        source, indices = self._source, active.indices
        names = [each and source.book.goal_of(each) for each in done]
        goals = source.texts.intern(names)[:, None]
        if self._wanted:
            goals = self._wanted.apply(source.texts, source.states[indices].tolist(), goals)
        novel = self._novel(indices, goals)
        undone = (goals != novel)[:, 0] & np.array([e in source.book.undoing for e in names], bool)
        goals[undone] = NO_TEXT
        paid = self._reward(done, ActiveGoals(indices, goals, novel))
        costs = np.array([source.book.cost_of(each) if each else 0 for each in done])
        return paid._replace(rewards=paid.rewards - self._penalty * (costs + undone))


def _achieve(captions: Sequence[str], goals: np.ndarray) -> GoalRewards:
    """Each row of `goals` has only the one that its caption achieves."""
    achieved = np.where(np.array(captions, bool), goals[:, 0], NO_TEXT)
    paid = (achieved != NO_TEXT).astype(np.float32)
    return GoalRewards(paid, achieved, achieved, paid)
