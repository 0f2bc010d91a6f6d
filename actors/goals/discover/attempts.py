"""Exploration that tries each goal's action on purpose, wherever the agent has got further."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from actors.goals.discover.source import DiscoveredGoals
from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.explorer import Explorer
from llm_service.client import MEMO_LIMIT

ENOUGH_WINS = 16
"""Success keeps an attempt likely up to so many times. By then, the policy should have learned."""


class Attempts(Explorer):
    """Takes the action that has been tried least, and the less often the more it has been.

    An action's attempts are counted anew for each set of facts of the agent's own making. Every
    other environment makes none, so that the replay also shows what the policy does unaided.
    """

    source: DiscoveredGoals

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        spec: Any = self.source.spec  # an actor's, which tells how it explores
        self._most = spec.exploration.by_goals if isinstance(self.source, DiscoveredGoals) else 0
        """The largest share of steps that go to attempts."""
        self._tries: Counter[Hashable] = Counter()
        self._wins: Counter[Hashable] = Counter()
        self._trying: dict[int, Hashable] = {}

    def steer(
        self, episodes: list[EpisodeGoals], actions: np.ndarray, explores: np.ndarray
    ) -> np.ndarray:
        draws = self.rng.random(len(episodes))
        may_try = np.array([each.index % 2 == 0 for each in episodes], bool)
        for row in np.flatnonzero(may_try & (draws < self._most)).tolist():
            options = self._options(episodes[row])
            best = max(options, key=self._chance, default=None)
            if best and draws[row] < self._most * self._chance(best):
                actions[row], self._trying[episodes[row].index] = options[best], best
        return actions

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], paid: list[Payment]
    ) -> None:
        if len(self._tries) > 16 * MEMO_LIMIT:
            self._tries, self._wins = Counter(), Counter()
        for index, payment in zip(indices.tolist(), paid, strict=True) if self._trying else ():
            attempt = self._trying.pop(index, None)
            if attempt:
                self._tries[attempt] += 1
                self._wins[attempt] += bool(payment.achieved)

    def _options(self, episode: EpisodeGoals) -> dict[Hashable, int]:
        """Returns the action of each attempt. In a text game, those are the untried commands."""
        if self.source.envs.has_commands:
            [commands] = self.source.envs.commands(np.array([episode.index]))
            return {each: at for at, each in enumerate(commands) if each not in self._tries}
        progress, goals = self.source.to_attempt(episode.state)
        return {(act, goal in episode.active, progress): act for goal, act in goals.items()}

    def _chance(self, attempt: Hashable) -> float:
        wins = min(self._wins.get(attempt, 0), ENOUGH_WINS)
        return (wins + 1) / (self._tries.get(attempt, 0) + 1)
