"""Finds out which model a server has, and the best way to ask it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from ellm_common.errors import InputError
from llm_service.backends.http.connection import Connection, ServerFaultError, UnsupportedError
from llm_service.backends.http.endpoints import Model, NoCompletionError, Written
from llm_service.errors import UnreadableError
from llm_service.settings import LLMSettings

T = TypeVar("T")

PROBE = "Monday, Tuesday, Wednesday, Thursday and"
"""No model would end its text here."""
CHAT_TOKENS = 16
"""Some hosts refuse a lower limit."""
MOST_LISTED = 30

_WAYS = {
    "echo": "by scored prompts",
    "top_tokens": "by the likeliest next tokens",
    "chat_tokens": "by the likeliest first tokens of a chat reply",
    "text": "by the words of its reply, since it gives no log-probabilities",
}


def describe(found: LLMSettings) -> str:
    endpoint = "as a chat" if found.chat else "with plain prompts"
    return (
        f"{found.model} at {found.url}, asked {endpoint}; choices are scored "
        f"{_WAYS[found.scoring]} (llm.scoring={found.scoring})"
    )


async def probe(connection: Connection, settings: LLMSettings) -> LLMSettings:
    """`settings`, with the model's name, `chat` and `scoring` decided. It takes a few requests."""
    name = _choose_model(connection, settings)
    update: dict[str, object] = {"model": name}
    if settings.scoring == "auto":
        try:
            update["chat"], update["scoring"] = await _best_way(
                Model(connection, name), settings.chat
            )
        except UnsupportedError as error:
            if connection.models and name not in connection.models:
                raise InputError(f"{error}\n{_listing(connection)}") from None
            raise
    return settings.model_copy(update=update)


def _choose_model(connection: Connection, settings: LLMSettings) -> str:
    listed = connection.models
    if settings.model != LLMSettings().model or settings.model in listed or not listed:
        return settings.model
    if len(listed) > 1:
        raise InputError(_listing(connection))
    return listed[0]


def _listing(connection: Connection) -> str:
    names, more = sorted(connection.models), len(connection.models) - MOST_LISTED
    listed = ", ".join(names[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
    return f"set llm.model to one of those that {connection.url} has: {listed}"


async def _best_way(model: Model, chat: bool) -> tuple[bool, str]:
    """Whether to write through the chat endpoint, and how to score."""
    if not chat:
        echoed = None if model.connection.ollama_url else await _tried(lambda: model.echo(PROBE))
        if echoed:
            return False, "echo"
        plain = await _tried(lambda: model.complete(PROBE, 1, top=True))
        if _has_top(plain):
            return False, "top_tokens"
        chat = not (plain or await _tried(lambda: model.complete(PROBE, 1)))
    try:
        talked = await _tried(lambda: model.chat(PROBE, CHAT_TOKENS, top=True))
        if chat and not talked:
            await model.chat(
                PROBE, CHAT_TOKENS
            )  # the last way left, so its refusal is the one to report
    except UnreadableError:
        talked = None
    return chat, "chat_tokens" if _has_top(talked) else "text"


async def _tried(request: Callable[[], Awaitable[T]]) -> T | None:
    """None if the server cannot do it. Some answer what they do not know with a 500, each time."""
    for _ in range(2):
        try:
            return await request()
        except (UnsupportedError, NoCompletionError):
            break
        except ServerFaultError:
            continue
    return None


def _has_top(written: Written | None) -> bool:
    return bool(written and written.tokens and written.tokens[0].top)
