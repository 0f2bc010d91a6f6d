"""Matchers say how well a transition's caption matches a goal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ellm_common.parts import Part

if TYPE_CHECKING:
    import torch


class Matcher(Part, ABC):
    """What `reward.matcher` names. A run has one, in the reward actor."""

    def __init__(self, embed: "Callable[[Sequence[str]], torch.Tensor]") -> None:
        self.embed = embed
        """Gives a unit vector for each text, by `reward.encoder`."""

    @abstractmethod
    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> ArrayLike:
        """As `[captions, goals]`. A pair is paid its score if that exceeds `reward.threshold`."""


class Cosine(Matcher):
    """The paper's: the cosine similarity of the two embeddings."""

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> ArrayLike:
        vectors = self.embed([*goals, *captions])
        return (vectors[len(goals) :] @ vectors[: len(goals)].T).clamp(-1, 1).cpu().numpy()
