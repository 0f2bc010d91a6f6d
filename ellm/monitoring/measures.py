"""The one figure by which a run is followed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from actors.envs.episodes import Episode, unlocked


class Measure(NamedTuple):
    name: str
    of_episode: Callable[[Episode], float]
    brief: str
    """The format of a value in a progress line or a log message."""
    key: str
    """The key of the measure's mean in a summary."""
    scale: float = 1
    """The factor from the summary's value to the one that is shown."""


ACHIEVEMENTS = Measure(
    "Achievements per episode", unlocked, "{:.1f} achievements", "achievements_per_episode"
)
SUCCESS = Measure(
    "Success, %",
    lambda episode: 100 * episode.get("success", 0),
    "{:.0f}% success",
    "success_rate",
    100,
)
GAME_REWARD = Measure(
    "Game reward", lambda episode: episode.get("reward", 0), "game reward {:.2f}", "game_reward"
)


def headline(summary: Mapping[str, Any], task: str | None) -> Measure:
    """Chooses the measure to follow, among the figures from `Environment.summarise`."""
    ranked = (SUCCESS, GAME_REWARD) if task else (SUCCESS, ACHIEVEMENTS, GAME_REWARD)
    return next((each for each in ranked if each.key in summary), GAME_REWARD)
