"""Epsilon-greedy acting on a Q-network, with a guide to explore by if there is one."""

from collections.abc import Callable

import numpy as np
import torch

from actors.conditioning import ActorTexts, NetworkInput
from actors.fragment import States
from actors.ruts import Ruts
from reward_service.tables import grown

QFunction = Callable[[NetworkInput], torch.Tensor]

GUIDED_SHARE = 0.5


class EpsilonGreedy:
    def __init__(
        self,
        q_function: QFunction,
        texts: ActorTexts,
        actions: int,
        rng: np.random.Generator,
        guide: QFunction | None = None,
        stretch: float = 1.0,
        rut: int | None = None,
    ) -> None:
        """The best action of `guide` takes the place of half of the random ones.

        An environment keeps the draw that decides whether it explores for `stretch` steps.
        One that has lately had the same observation `rut` times is given a draw that explores.
        """
        self._ruts = Ruts(rut) if rut else None
        self._stretch = stretch
        self._draws = np.zeros(0)
        self.epsilon = 1.0
        self._q_function = q_function
        self._guide = guide
        self._texts = texts
        self._action_count = actions
        self._rng = rng

    def __call__(self, indices: np.ndarray, states: States) -> np.ndarray:
        actions = self._rng.integers(self._action_count, size=len(indices))
        draws = self._draw(indices, states.observations)
        self._choose(self._q_function, states, draws > self.epsilon, actions)
        if self._guide:
            self._choose(self._guide, states, draws < self.epsilon * GUIDED_SHARE, actions)
        return actions

    def _draw(self, indices: np.ndarray, observations: np.ndarray) -> np.ndarray:
        fresh = self._rng.random(len(indices))
        stuck = self._ruts(indices, observations) if self._ruts else np.zeros(len(indices), bool)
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

    def _choose(
        self, q_function: QFunction, states: States, where: np.ndarray, actions: np.ndarray
    ) -> None:
        if where.any():
            chosen = States(*(column[where] for column in states))
            with torch.inference_mode():
                actions[where] = q_function(self._texts.inputs(chosen)).argmax(1).cpu().numpy()
