"""What a language model must do to suggest goals, and the choice of what serves it."""

import inspect
from collections.abc import Sequence
from importlib.util import find_spec

from ellm_common.devices import choose_device
from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from llm_service.allowance import Allowance
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.parsing import Reply
from llm_service.progress import Stage
from llm_service.queries import Choice, Completion
from llm_service.settings import BACKEND, LLMSettings


class Backend(Part):
    """Serves the language model, for `llm.backend`. A run has one, called from one event loop.

    In place of an answer, it may give an `LLMError`. The rest of the batch is then still kept.
    """

    concurrency = 1
    """How many batches it can work on at once."""
    decided: LLMSettings | None = None
    """The settings that its answers are cached under, if `start` has decided any that were open."""
    stage: Stage | None = None
    """The progress of `start`, shown to the user."""
    allowance: Allowance | None = None
    """What is left of `llm.max_queries`. The service charges it for all but the HTTP backend."""
    api_key: str | None = None
    """The value of `ELLM_API_KEY`. If it is set, `llm.max_queries` has a default."""

    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        self.settings = settings
        """The run's `llm` settings, such as `model` and `url`."""
        self.api_key = api_key

    async def start(self) -> None:
        """Loads the model. It is called before every batch, so return at once if it is ready."""

    async def score(self, choices: Sequence[Choice]) -> Sequence[list[float] | LLMError]:
        """Returns, for each choice, the log-probability of each continuation after its prompt.

        Args:
            choices: The questions; a prompt is `prefix + question`.
        """
        raise LLMRefusedError(f"{self.settings.backend} has no score(), for Choice and YesNo")

    async def generate(self, completions: Sequence[Completion]) -> Sequence[Reply | LLMError]:
        """Returns a `Reply` for each prompt: the text that follows, without the stop string.

        Args:
            completions: The prompts to continue.
        """
        raise LLMRefusedError(f"{self.settings.backend} has no generate(), for a Completion")

    async def generate_as_chat(
        self, completions: Sequence[Completion]
    ) -> Sequence[Reply | LLMError | None]:
        """Asks again as a chat, and returns None for each prompt where it cannot.

        Args:
            completions: The prompts whose replies made no sense.
        """
        return [None] * len(completions)

    def release(self) -> None:
        """Frees memory after an idle spell. `start` is called before the next batch."""

    def count_tokens(self) -> tuple[int, int]:
        """Returns the number of prompt tokens so far, and of reply tokens."""
        return 0, 0

    def latest_failure(self) -> str:
        """Returns why its latest attempt failed, if it makes further attempts by itself."""
        return ""

    async def close(self) -> None:
        """Ends its processes and connections. After a time-out, `start` may follow."""


def choose_backend(settings: LLMSettings) -> str:
    """Resolves `llm.backend`. Call it on the model's node, which alone may have a GPU and vLLM."""
    if settings.backend != "auto":
        return settings.backend
    if settings.url:
        return "http"
    can_run_vllm = (
        choose_device(settings.gpus, "llm").type == "cuda" and find_spec("vllm") is not None
    )
    return "vllm" if can_run_vllm or settings.tensor_parallel > 1 else "transformers"


def create_backend(settings: LLMSettings, api_key: str | None = None) -> Backend:
    name = choose_backend(settings)
    if name == "none":
        raise LLMRefusedError(
            "a prompt is not in the goal cache, and llm.backend is none; `ellm cache stats` shows "
            "which models the cache has answers of"
        )
    if name == "vllm" and find_spec("vllm") is None:
        raise LLMRefusedError(
            "vLLM is not installed where the LLM runs; in a checkout, pip install '.[vllm]'"
        )
    if ":" in name and settings.dtype == "auto":
        settings = settings.model_copy(update={"dtype": "float32"})
    try:
        backend = BACKEND.create(name, settings.options, settings, api_key)
    except UserCodeError as error:
        raise LLMRefusedError(f"llm.backend: {error}") from error
    for method in ("start", "score", "generate", "close"):
        if not inspect.iscoroutinefunction(getattr(backend, method)):
            raise LLMRefusedError(f"{name} must define {method}() with `async def`")
    return backend
