"""Requests to an LLM server, and what its errors mean."""

import re
from typing import Any
from urllib.parse import urlsplit

import openai

from llm_service.errors import LLMError, LLMRefusedError
from llm_service.settings import API_KEY_VARIABLE, LLMSettings

Json = dict[str, Any]

LOOK_SECONDS = 10
_PASSING_STATUSES = (408, 409, 429)
_NO_QUOTA = "insufficient_quota"
_NEWER_LIMIT = "max_completion_tokens"
_DISPENSABLE = ("temperature", "seed", "stop", "reasoning_effort", "chat_template_kwargs")
_TOP_COUNTS = ("top_logprobs", "logprobs")
_FEWEST_TOP_TOKENS = 5


class UnsupportedError(LLMRefusedError):
    """The server is well, but takes no such request."""


class ServerFaultError(LLMError):
    """A 500, on every attempt."""


class Connection:
    """The client library does the retries, with exponential backoff and `Retry-After`."""

    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise LLMRefusedError(f"{API_KEY_VARIABLE} has a character that no key has")
        self.url = re.sub(r"(/chat)?/completions$", "", str(settings.url))
        self.models: list[str] = []
        """Empty if the server does not list them."""
        self._other_url: str | None = None
        """Where else the interface may start, until a request has shown where it does."""
        self.ollama_url: str | None = None
        self.prompt_tokens = self.reply_tokens = 0
        self._key = api_key
        self._refused: set[tuple[str, str]] = set()
        """The endpoints and parameters that the server has objected to."""
        self._client: Any = openai.AsyncOpenAI(
            base_url=self.url,
            api_key=api_key or "none",  # or it would send OPENAI_API_KEY to whatever the URL is
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [_mark_final]}),
        )

    async def look_around(self) -> None:
        """Finds where the interface starts, the models, and whether this is Ollama."""
        for url in [self.url] if urlsplit(self.url).path else [f"{self.url}/v1", self.url]:
            match await self._get(f"{url}/models"):
                case {"data": None}:  # Ollama, before it has any
                    pass
                case {"data": list(listed)} | list(listed):
                    self.models = [
                        str(e["id"]) for e in listed if isinstance(e, dict) and "id" in e
                    ]
                case _:
                    continue
            self.url = url
            break
        else:
            self._other_url = None if urlsplit(self.url).path else f"{self.url}/v1"
        root = self.url.removesuffix("/v1")
        if self.models and root != self.url:
            match await self._get(f"{root}/api/version"):
                case {"version": str()}:
                    self.ollama_url = root

    async def post(self, endpoint: str, request: Json) -> Json:
        """A parameter that the server objects to is adapted, for this and every later request."""
        bases = [self.url, *filter(None, [self._other_url])]
        while True:
            url = endpoint if "://" in endpoint else f"{bases[0]}/{endpoint}"
            sent = self._adapted(endpoint, request)
            try:
                response = await self._client.post(url, body=sent, cast_to=object)
            except openai.APIStatusError as error:
                if error.status_code in (404, 405) and len(bases) > 1:
                    bases.pop(0)
                    continue
                if error.status_code not in (400, 422) or not (
                    names := _blamed(sent, error.response.text)
                ):
                    raise self._explain(error) from None
                self._refused.update((endpoint, name) for name in names)
            except (openai.APIError, ValueError) as error:
                raise self._explain(error) from None
            else:
                self.url, self._other_url = bases[0], None
                self._count(response)
                return response

    def quoted(self, said: object) -> str:
        """What the server said: in brief, and without the key."""
        text = " ".join(str(said).split())
        return (text.replace(self._key, "[key]") if self._key else text)[:300]

    async def close(self) -> None:
        await self._client.close()

    async def _get(self, url: str) -> Any:
        """None unless the server has it."""
        once = {"max_retries": 0, "timeout": LOOK_SECONDS}
        try:
            return await self._client.get(url, cast_to=object, options=once)
        except openai.APIConnectionError as error:
            raise self._explain(error) from None
        except (openai.APIStatusError, ValueError):
            return None

    def _adapted(self, endpoint: str, request: Json) -> Json:
        adapted = dict(request)
        for name in (name for name in request if (endpoint, name) in self._refused):
            if name in _TOP_COUNTS:
                adapted[name] = min(request[name], _FEWEST_TOP_TOKENS)
            elif name == "max_tokens":
                adapted[_NEWER_LIMIT] = adapted.pop(name)
            else:
                del adapted[name]
        return adapted

    def _count(self, response: Any) -> None:
        match response:
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}} | {
                "prompt_eval_count": int(read),
                "eval_count": int(written),
            }:
                self.prompt_tokens += read
                self.reply_tokens += written

    def _explain(self, error: Exception) -> LLMError:
        """A new error, since the client library's may quote the key."""
        detail = self.quoted(
            error.response.text if isinstance(error, openai.APIStatusError) else error
        )
        if isinstance(error, openai.APIConnectionError):
            return LLMError(f"{self.url}: {detail}")
        if not isinstance(error, openai.APIStatusError):
            return LLMError(f"{self.url} sent something other than a completion ({detail})")
        status = error.status_code
        message = f"{self.url} answered {status} ({detail})"
        if status == 401 or (status == 403 and "logprobs" not in detail):
            return LLMRefusedError(f"{message}; check {API_KEY_VARIABLE}")
        if status == 402 or error.response.extensions.get(_NO_QUOTA):
            return LLMRefusedError(f"{message}; the key's quota is spent ({_NO_QUOTA})")
        if status == 500:
            return ServerFaultError(message)
        passes = status > 501 or status in _PASSING_STATUSES
        return LLMError(message) if passes else UnsupportedError(message)


def _blamed(sent: Json, complaint: str) -> list[str]:
    """The parameters that a 400 is about, among those that can be adapted."""
    if "max_tokens" in sent and _NEWER_LIMIT in complaint:
        return ["max_tokens"]
    many = [name for name in _TOP_COUNTS if sent.get(name, 0) > _FEWEST_TOP_TOKENS]
    if many and "logprobs" in complaint:
        return many
    named = [name for name in _DISPENSABLE if name in sent and re.search(rf"\b{name}\b", complaint)]
    return named or [name for name in _DISPENSABLE[-2:] if name in sent]


async def _mark_final(response: Any) -> None:
    """Keeps the client library from retrying a 429 that no wait would end."""
    if response.status_code == 429 and _NO_QUOTA.encode() in await response.aread():
        response.headers["x-should-retry"] = "false"
        response.extensions[_NO_QUOTA] = True
