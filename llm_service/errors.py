"""How the LLM service fails."""

from ellm_common.errors import RunError


class LLMError(RunError):
    """The LLM failed to answer, and asking again may help."""


class LLMRefusedError(LLMError):
    """The LLM refused, and asking again would get the same refusal."""


class UnreadableError(LLMError):
    """The model replied, but with no answer to what it was asked."""
