"""How the LLM service fails."""


class LLMError(RuntimeError):
    """Asking again may help."""


class LLMRefusedError(LLMError):
    """Asking again would get the same refusal."""
