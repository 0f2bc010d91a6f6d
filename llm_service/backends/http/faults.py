"""What a server's errors mean: whether to wait, to ask in another way, or to give up."""

import re
from typing import Any

from ellm_common.secrets import API_KEY_VARIABLE
from llm_service.errors import LLMError, LLMRefusedError

_PASSING_STATUSES = (408, 409, 429)
_NO_QUOTA = "insufficient_quota"
_BUSY = re.compile(
    r"rate.?limit|too many requests|overloaded|exhausted|unavailable|loading|timed? ?out|try again",
    re.IGNORECASE,
)


class UnsupportedError(LLMRefusedError):
    """The server is well, but takes no such request."""

    complaint = ""
    """The server's whole complaint about the request's parameters. It may quote the key."""


class ServerFaultError(LLMError):
    """The server answered 500, which some do for any request that they do not know."""


class GarbledError(LLMError):
    """The server's answer does not have the form that was asked for."""


class LoadingError(LLMError):
    """The server is there, but is not yet ready to list its models."""


def status_in(body: Any) -> int | None:
    """Returns the status of an error that came in a 200, as a gateway's do once it has begun."""
    match body:
        case {"error": error} | [{"error": error}] if error:
            pass
        case {"choices": [{"error": error}]} if error:
            pass
        case {"object": "error"}:
            error = body
        case _:
            return None
    for name in ("code", "status", "status_code") if isinstance(error, dict) else ():
        if re.fullmatch(r"[45]\d\d", str(error.get(name))):
            return int(error[name])
    return 429 if _NO_QUOTA in str(error) or _BUSY.search(str(error)) else None


def error_for(status: int, said: str, message: str) -> LLMError:
    """Returns the error that a status stands for. `said` is the whole body of the response."""
    if status == 401 or (status == 403 and "logprobs" not in said):
        return LLMRefusedError(f"{message}; check {API_KEY_VARIABLE}")
    if status == 402 or (status == 429 and _NO_QUOTA in said):
        return LLMRefusedError(f"{message}; the key's quota is spent ({_NO_QUOTA})")
    if status == 500:
        return ServerFaultError(message)
    if status > 501 or status in _PASSING_STATUSES:
        return LLMError(message)
    refusal = UnsupportedError(message)
    refusal.complaint = said if status in (400, 422) else ""
    return refusal
