"""Records of finished episodes, in the format of `crafter.Recorder`, and their means."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

ACHIEVEMENT = "achievement_"

Episode = dict[str, float]
"""The record of a finished episode, for reports only: nothing learns from it.

It has a `length`, and may have the environment's own `reward`, a `success` from 0 to 1, and counts
whose keys start with `ACHIEVEMENT`.
"""


def achievements(episodes: Sequence[Episode]) -> dict[str, Any]:
    """Returns the mean achievements per episode, and the percentage of episodes with each."""
    rates = {
        key.removeprefix(ACHIEVEMENT): 100 * fmean(episode[key] >= 1 for episode in episodes)
        for key in episodes[0]
        if key.startswith(ACHIEVEMENT)
    }
    mean = sum(rates.values()) / 100
    return {"achievements_per_episode": mean, "success_rates": rates, "episodes": len(episodes)}


def means(episodes: Sequence[Episode]) -> dict[str, float]:
    """Returns the mean game reward and success rate, as far as the episodes record them."""
    names = {"reward": "game_reward", "success": "success_rate"}
    known = (key for key in names if any(key in each for each in episodes))
    return {names[key]: fmean(each.get(key, 0) for each in episodes) for key in known}


def unlocked(episode: Episode) -> int:
    return sum(count >= 1 for key, count in episode.items() if key.startswith(ACHIEVEMENT))
