"""Sends requests to an LLM server, repeats those that fail, and counts what they cost."""

import asyncio
import ipaddress
import random
import re
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2

from ellm_common.secrets import API_KEY_VARIABLE
from llm_service.allowance import Allowance
from llm_service.backends.http.faults import (
    GarbledError,
    LoadingError,
    UnsupportedError,
    error_for,
    status_in,
)
from llm_service.backends.http.parameters import Json, adapted, blamed
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.settings import LLMSettings

T = TypeVar("T")

LOOK_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_ASKED_PAUSE = 0.5, 8.0, 60.0


class Connection:
    """Uses plain HTTP, since OpenAI's SDK adds headers from the environment for any server."""

    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise LLMRefusedError(f"{API_KEY_VARIABLE} has a character that no key has")
        self.url = re.sub(r"(/chat)?/completions$", "", str(settings.url))
        self.models: list[str] = []
        """The server's models, or nothing if it does not list them."""
        self._other_url: str | None = None
        """Where else the interface may start, until a request has shown where it does."""
        self.ollama_url: str | None = None
        self.prompt_tokens = self.reply_tokens = 0
        self.failure = ""
        """Why the latest attempt failed, if it did."""
        self.allowance: Allowance | None = None
        """The allowance that each attempt is charged to, or None while the server is probed."""
        self._has_answered = False
        self._asked_pause: float | None = None
        """The seconds that the latest response asked to be left alone for."""
        self._key = api_key
        self._retries = settings.retries
        self._refused: defaultdict[str, set[str]] = defaultdict(set)
        """For each endpoint, the parameters that requests have only got through without."""
        limits = httpx2.Limits(max_connections=None)
        direct = httpx2.AsyncHTTPTransport(limits=limits) if _is_on_this_machine(self.url) else None
        self._client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {api_key or 'none'}"},
            timeout=settings.timeout_seconds,
            follow_redirects=True,  # the key does not follow to another host or port
            limits=limits,
            transport=direct,  # with a transport given, the environment's proxies are ignored
        )

    async def look_around(self) -> None:
        """Finds where the interface starts, the models, and whether this is Ollama."""
        for url in [self.url] if urlsplit(self.url).path else [f"{self.url}/v1", self.url]:
            listed = _model_names(await self._get(f"{url}/models"))
            if listed is not None:
                self.url, self.models = url, listed
                break
        else:
            self._other_url = None if urlsplit(self.url).path else f"{self.url}/v1"
        root = self.url.removesuffix("/v1")
        if self.models and root != self.url:
            match await self._get(f"{root}/api/version"):
                case {"version": str()}:
                    self.ollama_url = root

    async def list_again(self) -> None:
        self.models = _model_names(await self._get(f"{self.url}/models")) or self.models

    async def post(self, endpoint: str, request: Json, read: Callable[[Json], T]) -> T:
        """Returns what `read` makes of the response.

        A parameter that the server objects to is adapted. If that helps, it is in later requests.
        """
        bases = [self.url, *filter(None, [self._other_url])]
        refused = set(self._refused[endpoint])
        while True:
            url = endpoint if "://" in endpoint else f"{bases[0]}/{endpoint}"
            sent = adapted(request, refused)
            try:
                answer = await self._with_retries(partial(self._post_once, url, sent, read))
            except UnsupportedError as error:
                names = blamed(sent, error.complaint)
                if names:
                    refused.update(names)
                elif len(bases) > 1 and not error.complaint:
                    bases.pop(0)
                else:
                    raise
            else:
                self.url, self._other_url = bases[0], None
                self._refused[endpoint] |= refused
                return answer

    def forget_objections(self) -> None:
        self._refused.clear()

    async def close(self) -> None:
        await self._client.aclose()

    async def _with_retries(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retries with back-off, but a garbled answer only if the server has worked before."""
        retry = 0
        while True:
            try:
                return await attempt()
            except LLMRefusedError:
                raise
            except LLMError as error:
                self.failure = str(error)
                lasting = isinstance(error, GarbledError) and not self._has_answered
                if lasting or retry == self._retries:
                    raise
                backoff = min(FIRST_PAUSE * 2**retry, LONGEST_PAUSE) * random.uniform(0.75, 1)
                await asyncio.sleep(self._asked_pause or backoff)
            retry += 1

    async def _post_once(self, url: str, request: Json, read: Callable[[Json], T]) -> T:
        if self.allowance:
            self.allowance.spend()
        response = await self._send("POST", url, json=request)
        body = _body(response)
        self._count(body)
        status = status_in(body) if response.is_success else response.status_code
        if status:
            raise self._explain(status, response)
        try:
            if not isinstance(body, dict) or body.get("error"):
                raise ValueError(response.text)
            answer = read(body)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            detail = self._quoted(error)
            raise GarbledError(
                f"{self.url} sent something other than a completion ({detail})"
            ) from None
        self.failure, self._has_answered = "", self.allowance is not None
        return answer

    async def _get(self, url: str) -> Any:
        """Returns the JSON at a URL, or None if there is none. A busy server is asked again."""

        async def attempt() -> Any:
            response = await self._send("GET", url, timeout=LOOK_SECONDS)
            body = _body(response)
            status = status_in(body) if response.is_success else response.status_code
            if not status:
                return body
            error = self._explain(status, response)
            if type(error) is LLMError:
                raise LoadingError(*error.args) from None
            return None

        return await self._with_retries(attempt)

    async def _send(self, method: str, url: str, **options: Any) -> httpx2.Response:
        try:
            response = await self._client.request(method, url, **options)
        except httpx2.HTTPError as error:
            self._asked_pause = None
            raise LLMError(f"{self.url}: {self._quoted(repr(error))}") from None
        self._asked_pause = _asked_pause(response)
        return response

    def _count(self, body: Any) -> None:
        """Adds a response's tokens to the totals. Gemini counts thoughts only in its total."""
        match body:
            case {"usage": {"prompt_tokens": int(read), "total_tokens": int(total)}} if (
                total > read
            ):
                written = total - read
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
                pass
            case {"prompt_eval_count": int(read), "eval_count": int(written)}:
                pass
            case _:
                return
        self.prompt_tokens += read
        self.reply_tokens += written

    def _explain(self, status: int, response: httpx2.Response) -> LLMError:
        message = f"{self.url} answered {status} ({self._quoted(response.text)})"
        return error_for(status, response.text, message)

    def _quoted(self, said: object) -> str:
        """Returns what the server said, in brief and without the key."""
        text = " ".join(str(said).split())
        return (text.replace(self._key, "[key]") if self._key else text)[:300]


def _is_on_this_machine(url: str) -> bool:
    host = str(urlsplit(url).hostname).removesuffix(".")
    try:
        [(*_, place), *_] = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return host.rpartition(".")[2] == "localhost" or host == socket.gethostname().lower()
    address = ipaddress.ip_address(place[0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _body(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _model_names(body: Any) -> list[str] | None:
    match body:
        case {"data": None}:  # Ollama, before it has any
            return []
        case {"data": list(listed)} | list(listed):
            return [str(each["id"]) for each in listed if isinstance(each, dict) and "id" in each]
    return None


def _asked_pause(response: httpx2.Response) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = response.headers.get(header, "")
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            return min(float(value) * unit, LONGEST_ASKED_PAUSE)
    return None
