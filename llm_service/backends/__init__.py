"""What a language model must do to suggest goals, and the choice of what serves it."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol

from llm_service.errors import LLMRefusedError
from llm_service.queries import Choice, Completion, Reply
from llm_service.settings import LLMSettings


class Backend(Protocol):
    """A served model. All its calls come from one event loop."""

    concurrency: int
    """How many batches it can work on at once."""

    async def start(self) -> None:
        """Loads the model, unless it is loaded and well. It comes before every batch."""

    async def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        """For each choice, the log-probability of each continuation after its prompt."""

    async def generate(self, completions: Sequence[Completion]) -> list[Reply]:
        """For each completion, the text that follows its prompt, without the stop string."""

    async def close(self) -> None:
        """Ends any process or connection of its own."""


def choose_backend(settings: LLMSettings) -> str:
    """Call it where the model would run: the GPU and vLLM may be on that node alone."""
    if settings.backend != "auto":
        return settings.backend
    if settings.url:
        return "http"
    import torch

    can_run_vllm = torch.cuda.is_available() and find_spec("vllm") is not None
    return "vllm" if can_run_vllm or settings.tensor_parallel > 1 else "transformers"


def create_backend(settings: LLMSettings, api_key: str | None = None) -> Backend:
    match choose_backend(settings):
        case "transformers":
            from llm_service.backends.transformers import TransformersBackend

            return TransformersBackend(settings)
        case "vllm":
            if find_spec("vllm") is None:
                raise LLMRefusedError(
                    "vLLM is not installed where the LLM runs; in a checkout, pip install '.[vllm]'"
                )
            from llm_service.backends.vllm import VLLMBackend

            return VLLMBackend(settings)
        case "http":
            from llm_service.backends.http import HTTPBackend

            return HTTPBackend(settings, api_key)
    raise LLMRefusedError(
        "a prompt is not in the goal cache, and llm.backend is none; `ellm cache stats` shows "
        "which models the cache has answers of"
    )
