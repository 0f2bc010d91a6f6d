"""Epsilon-greedy acting on a Q-network. It can explore by its goals, or by a guide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from actors.fragment import States
from actors.policy.conditioning import ActorTexts, NetworkInput
from actors.policy.stuck import StuckDetector
from reward_service.tables import grown

QFunction = Callable[[NetworkInput], torch.Tensor]

GUIDED_SHARE = 0.5


@dataclass(frozen=True)
class Exploration:
    """The learner's `epsilon_` settings that an actor needs."""

    stretch: float = 1.0
    """An environment keeps the draw that decides whether it explores for this many steps."""
    stuck_after: int | None = None
    """One that has lately had the same observation this often is given a draw that explores."""
    by_goals: float = 0.0
    """The share of exploratory actions drawn from those that could achieve a current goal."""
    most_for_one: float = 1.0
    """The largest share that this gives to any one action."""
    by_orders: float | None = None
    """The share of its time for which an environment follows an order, if the agent learns them."""


@dataclass
class EpsilonGreedy:
    q_function: QFunction | None
    texts: ActorTexts
    action_count: int
    flag_actions: Sequence[int | None]
    rng: np.random.Generator
    exploration: Exploration
    guide: QFunction | None = None
    """Its best action takes the place of half of the random ones."""
    epsilon: float = 1.0

    def __post_init__(self) -> None:
        self._stuck = (
            StuckDetector(self.exploration.stuck_after) if self.exploration.stuck_after else None
        )
        self._draws = np.zeros(0)
        self.explored = np.zeros(0, bool)
        """For each of the latest actions, whether it was an exploratory one."""
        earns = np.array(self.flag_actions)[:, None] == np.arange(self.action_count)
        self._earns = earns.astype(np.float32)
        """By flag and action."""

    def __call__(
        self,
        indices: np.ndarray,
        states: States,
        goals: np.ndarray,
        orders: np.ndarray | None = None,
    ) -> np.ndarray:
        """It explores towards `goals`. `orders` has a row of flags for each, perhaps empty."""
        actions = self.rng.integers(self.action_count, size=len(indices))
        draws = self._draw(indices, states.observations)
        self.explored = draws <= self.epsilon
        self._choose(self.q_function, states, ~self.explored, actions, orders)
        has_flags = self.texts.conditioning.match_size == len(self.flag_actions)
        if self.exploration.by_goals and goals.size and has_flags:
            shares = self.rng.random(len(indices))
            aimed = self.explored & (shares < self.exploration.by_goals)
            self._aim_at_goals(goals, np.flatnonzero(aimed), shares, actions)
        if self.guide:
            self._choose(self.guide, states, draws < self.epsilon * GUIDED_SHARE, actions)
        return actions

    def _draw(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        fresh = self.rng.random(len(indices))
        stuck = self._stuck(indices, observations) if self._stuck else np.zeros(len(indices), bool)
        fresh[stuck] *= self.epsilon
        if self.exploration.stretch == 1:
            return fresh
        self._draws = grown(self._draws, [indices.max(initial=0) + 1], np.nan)
        changes = (
            stuck
            | np.isnan(self._draws[indices])
            | (self.rng.random(len(indices)) * self.exploration.stretch < 1)
        )
        self._draws[indices[changes]] = fresh[changes]
        return self._draws[indices]

    def _aim_at_goals(
        self, goals: np.ndarray, rows: np.ndarray, shares: np.ndarray, actions: np.ndarray
    ) -> None:
        """A row without any action that could achieve one of its goals keeps its random one."""
        earning = self.texts.matches(goals[rows]).astype(np.float32) @ self._earns
        for row, flags in zip(rows, earning, strict=True):
            able = np.flatnonzero(flags)
            if shares[row] < len(able) * self.exploration.most_for_one:
                actions[row] = able[self.rng.integers(len(able))]

    def _choose(
        self,
        q_function: QFunction | None,
        states: States,
        where: np.ndarray,
        actions: np.ndarray,
        orders: np.ndarray | None = None,
    ) -> None:
        if q_function is not None and where.any():
            chosen = States(*(column[where] for column in states))
            with torch.inference_mode():
                inputs = self.texts.inputs(chosen, None if orders is None else orders[where])
                actions[where] = q_function(inputs).argmax(1).cpu().numpy()
