"""The interface of code that changes how an actor explores."""

from collections.abc import Callable, Sequence

import numpy as np

from actors.goals.episode import EpisodeGoals, Payment
from actors.goals.sources import GoalSource


class Explorer:
    """Changes how an actor explores, in training only. Every method is optional."""

    def __init__(self, source: GoalSource, rng: np.random.Generator) -> None:
        self.source = source
        """The actor's goal source."""
        self.rng = rng
        """The actor's random generator."""

    def inputs(self, indices: np.ndarray) -> dict[str, np.ndarray]:
        """Returns further network inputs by name, with a row for each environment.

        Args:
            indices: The environments about to act.
        """
        return {}

    def steer(
        self, episodes: list[EpisodeGoals], actions: np.ndarray, explores: np.ndarray
    ) -> np.ndarray:
        """Returns the actions to take in place of the policy's.

        Args:
            episodes: Each acting environment's goals.
            actions: The actions that the policy chose.
            explores: Whether each of them is exploratory.
        """
        return actions

    def note(
        self, indices: np.ndarray, actions: np.ndarray, captions: list[str], paid: list[Payment]
    ) -> np.ndarray | None:
        """Takes in a step's outcome, and may return labels for the replay to keep.

        Args:
            indices: The environments that just stepped.
            actions: The actions taken.
            captions: The transition captions.
            paid: Each step's reward and achieved goal.
        """
        return None

    def start_episodes(self, indices: Sequence[int]) -> None:
        """Forgets the previous episodes of some environments.

        Args:
            indices: The environments starting anew.
        """


ExplorerFactory = Callable[[GoalSource, np.random.Generator], Explorer]
