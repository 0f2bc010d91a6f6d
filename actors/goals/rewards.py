"""The rule by which a transition is paid: once for each goal, and a little for its repeats."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from actors.goals.episode import NOTHING, EpisodeGoals, Payment
from actors.goals.rarity import Rarity
from llm_service.queries import Goals
from reward_service.settings import RewardSettings
from reward_service.similarity import Match

REPEAT_WEIGHT = 0.2
"""A repeat pays this share of the similarity."""

Nearest = Callable[[str, Goals], Match]
"""Returns, for a caption and some goals, the goal that is most like it."""


class GoalReward:
    """Pays for goals. Without `rarity` and `repeats`, it is the paper's reward and filter."""

    def __init__(
        self,
        settings: RewardSettings,
        threshold: float,
        achieved_together: Mapping[str, Sequence[str]],
        *,
        novelty_filter: bool,
    ) -> None:
        """`achieved_together` has, for a goal, the others that count as achieved with it."""
        self.rarity = Rarity(settings.rarity)
        self._settings = settings
        self._threshold = threshold
        self._together = achieved_together
        self._novelty_filter = novelty_filter

    def weight(self, episode: EpisodeGoals, goal: str) -> float:
        """Returns what a goal's worth is multiplied by, if the episode achieves it now."""
        times, settings = episode.times.get(goal, 0), self._settings
        if not (times and self._novelty_filter):
            return self.rarity.weight(goal)
        return REPEAT_WEIGHT * (times <= settings.repeats and may_repeat(goal, settings.once))

    def left(self, episode: EpisodeGoals, goals: Goals, repeats: int = 0) -> Goals:
        """Returns those of the goals that the episode has achieved `repeats` times at most."""
        times = episode.times
        if not (times and self._novelty_filter):
            return goals
        return tuple([goal for goal in goals if times.get(goal, 0) <= repeats])

    def pay(self, episode: EpisodeGoals, caption: str, goals: Goals, nearest: Nearest) -> Payment:
        """Pays a caption for the nearest of the goals, and marks that one as achieved."""
        first = nearest(caption, self.left(episode, goals))
        if first.score > self._threshold:
            return self._achieve(episode, first)
        settings = self._settings
        if settings.repeats and episode.times and may_repeat(caption, settings.once):
            again = nearest(caption, self.left(episode, goals, settings.repeats))
            if again.score > self._threshold:
                return self._achieve(episode, again)
        return Payment(0.0, "", *first) if first.goal else NOTHING

    def _achieve(self, episode: EpisodeGoals, match: Match) -> Payment:
        weight = self.weight(episode, match.goal)
        for goal in {match.goal, *self._together.get(match.goal, ())}:
            episode.times[goal] = episode.times.get(goal, 0) + 1
        episode.stale = True
        return Payment(match.score * weight, match.goal, *match)


def earned(worth: Any, weight: Any, penalty: float) -> Any:
    """Returns the reward for an event, or for arrays of them. Only a gain wears off."""
    return worth * ((worth > 0) * weight + (worth < 0) * penalty)


@lru_cache(maxsize=4096)
def may_repeat(deed: str, once: tuple[str, ...]) -> bool:
    """Tells whether a deed is outside the patterns of `reward.once`."""
    return not any(fnmatchcase(deed.lower(), pattern) for pattern in once)
