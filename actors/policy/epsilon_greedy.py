"""Epsilon-greedy acting on a Q-network. It can explore by its goals, or by a guide."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from actors.envs.batched import BatchedEnv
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
    rut: int | None = None
    """One that has lately had the same observation this often is given a draw that explores."""
    by_goals: float = 0.0
    """The share of exploratory actions drawn from those that could achieve a current goal."""


class EpsilonGreedy:
    def __init__(
        self,
        q_function: QFunction | None,
        texts: ActorTexts,
        envs: BatchedEnv,
        rng: np.random.Generator,
        exploration: Exploration,
        guide: QFunction | None = None,
    ) -> None:
        """The best action of `guide` takes the place of half of the random ones."""
        self._stuck = StuckDetector(exploration.rut) if exploration.rut else None
        self._stretch = exploration.stretch
        self._by_goals = exploration.by_goals
        self._draws = np.zeros(0)
        self.epsilon = 1.0
        self._q_function = q_function
        self._guide = guide
        self._texts = texts
        self._action_count = envs.action_count
        self._earns = np.array(envs.caption_actions)[:, None] == np.arange(envs.action_count)
        """By deed and action."""
        self._rng = rng

    def __call__(self, indices: np.ndarray, states: States, goals: np.ndarray) -> np.ndarray:
        actions = self._rng.integers(self._action_count, size=len(indices))
        draws = self._draw(indices, states.observations)
        self._choose(self._q_function, states, draws > self.epsilon, actions)
        if self._by_goals and goals.size:
            aimed = (draws <= self.epsilon) & (self._rng.random(len(indices)) < self._by_goals)
            self._aim_at_goals(goals, np.flatnonzero(aimed), actions)
        if self._guide:
            self._choose(self._guide, states, draws < self.epsilon * GUIDED_SHARE, actions)
        return actions

    def _draw(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        fresh = self._rng.random(len(indices))
        stuck = self._stuck(indices, observations) if self._stuck else np.zeros(len(indices), bool)
        fresh[stuck] *= self.epsilon
        if self._stretch == 1:
            return fresh
        self._draws = grown(self._draws, [indices.max(initial=0) + 1], np.nan)
        changes = (
            stuck
            | np.isnan(self._draws[indices])
            | (self._rng.random(len(indices)) * self._stretch < 1)
        )
        self._draws[indices[changes]] = fresh[changes]
        return self._draws[indices]

    def _aim_at_goals(self, goals: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> None:
        """A row without any action that could achieve one of its goals keeps its random one."""
        for row, deeds in zip(rows, self._texts.matches(goals[rows]), strict=True):
            if len(able := np.flatnonzero(self._earns[deeds].any(0))):
                actions[row] = able[self._rng.integers(len(able))]

    def _choose(
        self, q_function: QFunction | None, states: States, where: np.ndarray, actions: np.ndarray
    ) -> None:
        if q_function is not None and where.any():
            chosen = States(*(column[where] for column in states))
            with torch.inference_mode():
                actions[where] = q_function(self._texts.inputs(chosen)).argmax(1).cpu().numpy()
