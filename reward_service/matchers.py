"""Matchers say how well a transition's caption matches a goal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ellm_common.parts import Part

if TYPE_CHECKING:
    import torch

Embed = Callable[[Sequence[str]], "torch.Tensor"]
Verdicts = Callable[[Sequence[tuple[str, str]]], Sequence[bool]]
"""Tells whether each caption achieves its goal."""

SHORTLISTED = 0.4
"""A pair with less cosine similarity is not worth a question."""


class Matcher(Part, ABC):
    """Scores how well captions match goals, for `reward.matcher`. A run has one."""

    def __init__(self, embed: Embed) -> None:
        self.embed = embed
        """Gives a unit vector for each text, by `reward.encoder`."""

    @abstractmethod
    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> ArrayLike:
        """Returns finite scores as `[captions, goals]`, to compare with `reward.threshold`.

        Args:
            captions: The transition captions.
            goals: The goals to compare them with.
        """


class Cosine(Matcher):
    """The paper's matcher: the cosine similarity of the two embeddings."""

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> ArrayLike:
        vectors = self.embed([*goals, *captions])
        cosines = (vectors[len(goals) :] @ vectors[: len(goals)].T).clamp(-1, 1).cpu().numpy()
        # Rounding depends on the rest of the batch, and must not change what a goal pays.
        return np.where(_same_words(captions, goals), 1, cosines)


class Judge(Cosine):
    """Pays 1 or nothing. Cosine similarity makes a shortlist, and a judge decides."""

    def __init__(self, embed: Embed, verdicts: Verdicts) -> None:
        super().__init__(embed)
        self._verdicts = verdicts

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> ArrayLike:
        scores = _same_words(captions, goals).astype(np.float32)
        doubtful = (np.asarray(super().scores(captions, goals)) > SHORTLISTED) & (scores == 0)
        pairs = [(captions[row], goals[column]) for row, column in np.argwhere(doubtful)]
        scores[doubtful] = self._verdicts(pairs)
        return scores


def _same_words(captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
    return np.array(captions, object)[:, None] == np.array(goals, object)
