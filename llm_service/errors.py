"""How the LLM service fails."""

from ellm_common.errors import RunError


class LLMError(RunError):
    """Asking again may help."""


class LLMRefusedError(LLMError):
    """Asking again would get the same refusal."""


class UnreadableError(LLMError):
    """The model replied, but with no answer to what it was asked."""
