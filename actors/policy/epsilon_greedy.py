"""Epsilon-greedy acting on a Q-network. It can explore towards its goals, or by a guide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from actors.envs.masks import random_actions
from actors.policy.conditioning import NetworkInput, masked
from actors.policy.stuck import StuckDetector
from reward_service.tables import grown

QFunction = Callable[[NetworkInput], torch.Tensor]
InputsOf = Callable[[np.ndarray], NetworkInput]
"""Gives the network's inputs for the rows that a mask selects."""
AimsOf = Callable[[int], Sequence[int]]
"""Gives the actions that could achieve one of a row's goals."""

GUIDED_SHARE = 0.5


@dataclass(frozen=True)
class Exploration:
    """The learner's `epsilon_` settings that an actor needs."""

    stretch: float = 1.0
    """An environment keeps the draw that decides whether it explores for this many steps."""
    stuck_after: int | None = None
    """An environment that has lately had the same observation this often is made to explore."""
    by_goals: float = 0.0
    """The share of exploratory actions drawn from those that could achieve a current goal."""


@dataclass
class EpsilonGreedy:
    q_function: QFunction | None
    action_count: int
    rng: np.random.Generator
    exploration: Exploration
    guide: QFunction | None = None
    """A Q-function whose best action replaces half of the random ones."""
    most_for_one_action: float = 1.0
    """The largest share that exploring towards goals gives to any one action."""
    epsilon: float = 1.0

    def __post_init__(self) -> None:
        repeats = self.exploration.stuck_after
        self._stuck = StuckDetector(repeats) if repeats else None
        self._draws = np.zeros(0)
        self.explored = np.zeros(0, bool)
        """For each of the latest actions, whether it was an exploratory one."""

    def __call__(
        self,
        indices: np.ndarray,
        observations: np.ndarray,
        inputs: InputsOf,
        aims: AimsOf | None,
        masks: np.ndarray | None = None,
    ) -> np.ndarray:
        """Returns an action for each of these environments. `aims` is None without any goals."""
        actions = random_actions(self.rng, self.action_count, len(indices), masks)
        draws = self._draw(indices, observations)
        self.explored = draws <= self.epsilon
        _take_best(self.q_function, inputs, ~self.explored, actions)
        if self.exploration.by_goals and aims:
            self._aim_at_goals(aims, actions, masks)
        _take_best(self.guide, inputs, draws < self.epsilon * GUIDED_SHARE, actions)
        return actions

    def _draw(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Returns a number for each environment, which explores if that is below epsilon."""
        fresh = self.rng.random(len(indices))
        stuck = self._stuck(indices, observations) if self._stuck else np.zeros(len(indices), bool)
        fresh[stuck] *= self.epsilon
        if self.exploration.stretch == 1:
            return fresh
        self._draws = grown(self._draws, [indices.max(initial=0) + 1], np.nan)
        stretch_ends = self.rng.random(len(indices)) * self.exploration.stretch < 1
        changes = stuck | np.isnan(self._draws[indices]) | stretch_ends
        self._draws[indices[changes]] = fresh[changes]
        return self._draws[indices]

    def _aim_at_goals(self, aims: AimsOf, actions: np.ndarray, masks: np.ndarray | None) -> None:
        """Redraws some exploratory actions from those that could achieve a goal, where any can."""
        shares = self.rng.random(len(actions))
        for row in np.flatnonzero(self.explored & (shares < self.exploration.by_goals)).tolist():
            able = aims(row) if masks is None else [e for e in aims(row) if masks[row, e]]
            if shares[row] < len(able) * self.most_for_one_action:
                actions[row] = able[int(self.rng.integers(len(able)))]


def _take_best(
    q_function: QFunction | None, inputs: InputsOf, where: np.ndarray, actions: np.ndarray
) -> None:
    if q_function is not None and where.any():
        with torch.inference_mode():
            given = inputs(where)
            actions[where] = masked(q_function(given), given).argmax(1).cpu().numpy()
