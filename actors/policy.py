"""Epsilon-greedy acting on a Q-network."""

from collections.abc import Callable

import numpy as np
import torch

from actors.conditioning import ActorTexts, NetworkInput
from actors.fragment import States

QFunction = Callable[[NetworkInput], torch.Tensor]


class EpsilonGreedy:
    def __init__(
        self, q_function: QFunction, texts: ActorTexts, actions: int, rng: np.random.Generator
    ) -> None:
        self.epsilon = 1.0
        self._q_function = q_function
        self._texts = texts
        self._action_count = actions
        self._rng = rng

    def __call__(self, states: States) -> np.ndarray:
        count = len(states.observations)
        actions = self._rng.integers(self._action_count, size=count)
        greedy = self._rng.random(count) >= self.epsilon
        if greedy.any():
            chosen = States(*(column[greedy] for column in states))
            with torch.inference_mode():
                q_values = self._q_function(self._texts.inputs(chosen))
            actions[greedy] = q_values.argmax(1).cpu().numpy()
        return actions
