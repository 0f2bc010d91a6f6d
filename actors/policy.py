"""Epsilon-greedy acting on a Q-network."""

from collections.abc import Callable

import numpy as np
import torch

from actors.fragment import NewTexts, States
from reward_service.service import Similarity
from reward_service.tables import EmbeddingTable, TextTable

NetworkInput = dict[str, torch.Tensor]
QFunction = Callable[[NetworkInput], torch.Tensor]


def network_input(states: States, embeddings: EmbeddingTable) -> NetworkInput:
    """`observations`, and the summed embeddings of `goals` and `captions` where they are used."""
    inputs = {"observations": torch.from_numpy(states.observations)}
    for name, ids in (("goals", states.goals), ("captions", states.captions)):
        if ids.shape[1]:
            inputs[name] = embeddings.sum(ids)
    return inputs


class EmbeddedTexts:
    """A text table whose new entries are embedded by the reward service, on demand."""

    def __init__(self, similarity: Similarity | None, width: int) -> None:
        self.texts = TextTable()
        self._similarity = similarity
        self._embeddings = EmbeddingTable(width)

    def embeddings(self) -> EmbeddingTable:
        if self._similarity and (new := self.texts.texts[len(self._embeddings) :]):
            self._embeddings.extend(self._similarity.embed(new))
        return self._embeddings

    def since(self, start: int) -> NewTexts:
        vectors = self.embeddings().vectors[start:]
        return NewTexts(start, self.texts.texts[start : start + len(vectors)], vectors.copy())


class EpsilonGreedy:
    def __init__(
        self, q_function: QFunction, texts: EmbeddedTexts, actions: int, rng: np.random.Generator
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
                q_values = self._q_function(network_input(chosen, self._texts.embeddings()))
            actions[greedy] = q_values.argmax(1).cpu().numpy()
        return actions
