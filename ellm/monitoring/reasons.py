"""Words why a run fails, for a status that anyone on the machine may read."""

import os
import re

from ellm_common.errors import InputError, RunError
from ellm_common.urls import redact

MAX_LENGTH = 500
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_|$)", re.IGNORECASE)
_SHORTEST_SECRET = 4
"""The shortest value that is masked. Masking one like a flag's 1 would garble the text."""
_URL = re.compile(r"\w+://\S+")


def is_stop_request(error: BaseException) -> bool:
    if isinstance(error, KeyboardInterrupt):
        return True
    return error.__cause__ is not None and is_stop_request(error.__cause__)


def reason_of(error: BaseException) -> str:
    """Describes an error in one line without secrets. An unexpected one is named by its class."""
    wrapped = getattr(error, "cause", None)  # Ray puts a traceback round an actor's error
    if isinstance(wrapped, BaseException):
        return reason_of(wrapped)
    message, kind = public_line(str(error)), type(error).__name__
    if not message:
        return kind
    return message if isinstance(error, InputError | RunError) else f"{kind}: {message}"


def public_line(text: str) -> str:
    """Returns the text's first line, without the environment's secrets or a URL's password."""
    secrets = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    line = text.strip().partition("\n")[0]
    return _URL.sub(lambda url: redact(url[0]), line)[:MAX_LENGTH]
