"""What a language model must do to suggest goals, and the choice of what serves it."""

from collections.abc import Sequence
from typing import Protocol

from llm_service.queries import Choice, Completion, Reply
from llm_service.settings import LLMSettings


class Backend(Protocol):
    """A served model. Creating one is cheap: the weights load on first use."""

    async def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        """For each choice, the log-probability of each continuation after its prompt."""

    async def generate(self, completions: Sequence[Completion]) -> list[Reply]:
        """For each completion, the text that follows its prompt, without the stop string."""


def create_backend(settings: LLMSettings) -> Backend:
    from llm_service.backends.transformers import TransformersBackend

    return TransformersBackend(settings)
