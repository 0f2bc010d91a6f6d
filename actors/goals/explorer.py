"""The interface of code that changes how an actor explores."""

from collections.abc import Callable, Sequence

import numpy as np

from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.sources import GoalSource


class Explorer:
    """Each actor has its own, in training only. Every method is optional."""

    def __init__(self, source: GoalSource, rng: np.random.Generator) -> None:
        self.source = source
        self.rng = rng

    def inputs(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        """Returns further inputs for the network by name, with a row for each environment."""
        return {}

    def steer(
        self, episodes: list[EpisodeGoals], actions: np.ndarray, explores: np.ndarray
    ) -> np.ndarray:
        """Returns the actions to take, given those chosen and which of them are exploratory."""
        return actions

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], paid: list[Payment]
    ) -> np.ndarray | None:
        """Hears what came of a step. It may return a label for each, which the replay keeps."""
        return None

    def start_episodes(self, indices: Sequence[int]) -> None:
        """Forgets what it knew of these environments' last episodes."""


ExplorerFactory = Callable[[GoalSource, np.random.Generator], Explorer]
