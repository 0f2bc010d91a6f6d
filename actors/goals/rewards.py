"""What achieving a goal pays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from actors.goals.filter import GoalFilter
from actors.goals.novelty import ActiveGoals, NoveltyFilter
from reward_service.reward import GoalRewards
from reward_service.settings import RewardSettings
from reward_service.tables import NO_TEXT, grown

RAREST = 0.02
"""A goal that fewer episodes achieve pays no more than at this share."""
RECENT_EPISODES = 200
"""About how many an actor remembers, to tell how often a goal is achieved."""


class Rarity:
    """The share of recent episodes that achieved each goal."""

    def __init__(self) -> None:
        self._shares = np.zeros(1, np.float32)
        self._episodes = 0

    def add(self, episodes: np.ndarray) -> None:
        """Each is a flag for every goal."""
        for achieved in episodes:
            self._episodes += 1
            self._shares = grown(self._shares, achieved.shape, 0)
            shares = self._shares[: len(achieved)]
            shares += (achieved - shares) / min(self._episodes, RECENT_EPISODES)

    def in_use(self) -> np.ndarray:
        """Returns the ids of the goals that pay less than one that has never been achieved."""
        return np.flatnonzero(self._shares > RAREST)

    def keep(self, ids: np.ndarray) -> None:
        """Follows `TextTable.keep`."""
        self._shares = grown(self._shares, [ids[-1] + 1], 0)[ids]

    def shares(self, goals: np.ndarray) -> np.ndarray:
        """Few episodes cannot show that a goal is rare."""
        self._shares = grown(self._shares, [goals.max(initial=0) + 1], 0)
        return np.maximum(np.maximum(self._shares[goals], 1 / (1 + self._episodes)), RAREST)


@dataclass(frozen=True)
class GoalReward:
    """Without `rarity`, `repeats` and `penalty`, this is the paper's reward."""

    match: Callable[[Sequence[str], np.ndarray], GoalRewards] | None
    """None if the run does not pay for goals."""
    settings: RewardSettings
    novel: NoveltyFilter
    wanted: GoalFilter
    rarity: Rarity = field(default_factory=Rarity)

    def __post_init__(self) -> None:
        self.novel.texts.holders.append(self.rarity.keep)

    def __call__(self, done: list[str], active: ActiveGoals) -> GoalRewards:
        """Pays for each transition caption, and marks the goals that were achieved."""
        captions, settings = done, self.settings
        if self.match is None:
            return GoalRewards.nothing(len(captions))
        if self.wanted:  # or a denied deed could be paid for under a goal in other words
            captions = ["" if self.wanted.denies(each) else each for each in captions]
        paid = self.match(captions, active.goals)
        if settings.rarity:
            weights = self.rarity.shares(paid.achieved) ** -settings.rarity
            paid = paid._replace(rewards=paid.rewards * weights)
        if settings.repeats:
            repeatable = [each if may_repeat(each, settings.once) else "" for each in captions]
            again = self.match(
                repeatable, self.novel(active.indices, active.suggested, settings.repeats)
            )
            again = again._replace(rewards=again.rewards * settings.repeat_weight)
            repeated = (paid.achieved == NO_TEXT) & (again.achieved != NO_TEXT)
            paid = GoalRewards(
                *(np.where(repeated, *pair) for pair in zip(again, paid, strict=True))
            )
        if settings.penalty:
            unasked = np.array(done, bool) & (
                self.match(captions, active.suggested).achieved == NO_TEXT
            )
            paid = paid._replace(rewards=paid.rewards - settings.penalty * unasked)
        self.novel.mark(active.indices, paid.achieved)
        return paid

    def end_episodes(self, indices: np.ndarray) -> None:
        achieved = self.novel.end_episodes(indices)
        if self.settings.rarity:
            self.rarity.add(achieved)


@lru_cache(maxsize=4096)
def may_repeat(deed: str, once: tuple[str, ...]) -> bool:
    return not any(fnmatchcase(deed.lower(), pattern) for pattern in once)
