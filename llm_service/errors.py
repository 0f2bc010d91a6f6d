"""How the LLM service fails."""


class LLMError(RuntimeError):
    """Asking again may help."""


class LLMRefusedError(LLMError):
    """Asking again would get the same refusal."""


def first_line(error: BaseException) -> str:
    """Of a library's message, which may run to pages."""
    return str(error).strip().partition("\n")[0]
