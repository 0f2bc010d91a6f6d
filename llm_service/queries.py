"""The two kinds of question that a backend answers, and how an answer becomes goals."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

Goals = tuple[str, ...]

# Part of every cache key. Raise it when the same reply would be read as other goals.
READING_VERSION = 1


@dataclass(frozen=True)
class Choice:
    """A prompt, answered by how likely the model finds each of its continuations."""

    prefix: str
    """The start of the prompt, shared with other queries: backends compute it once."""
    question: str
    continuations: tuple[str, ...]
    goals: Goals
    """The goal that each continuation stands for."""
    min_probability: float

    @property
    def texts(self) -> list[str]:
        """The prompt with each continuation."""
        return [self.prefix + self.question + each for each in self.continuations]

    def read(self, log_probabilities: Sequence[float]) -> Goals:
        """The likeliest goal, then every other whose share reaches `min_probability`."""
        if not all(map(math.isfinite, log_probabilities)):
            raise ValueError("the model's scores are not finite; try another llm.dtype")
        top = max(log_probabilities)
        weights = [math.exp(value - top) for value in log_probabilities]
        floor = min(1.0, self.min_probability * sum(weights))
        ranked = sorted(zip(weights, self.goals, strict=True), key=lambda pair: -pair[0])
        return tuple(goal for weight, goal in ranked if weight >= floor)


@dataclass(frozen=True)
class Completion:
    """A prompt, answered by free-form text that ends at `stop`."""

    prefix: str
    question: str
    temperature: float
    max_tokens: int
    stop: str = "\n\n"

    @property
    def seed(self) -> int:
        """Depends on the prompt alone, so a reply does not depend on the rest of its batch."""
        return int.from_bytes(hashlib.sha256((self.prefix + self.question).encode()).digest()[:4])


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool
    """Whether the token limit ended it, perhaps in the middle of a goal."""


Query = Choice | Completion


def cache_key(model_identity: str, query: Query) -> str:
    """A digest of everything that changes the goals of `query`."""
    fields = [READING_VERSION, model_identity, type(query).__name__, dataclasses.asdict(query)]
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
