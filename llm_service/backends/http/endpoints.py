"""A model on a server: its completions and chat endpoints, in each dialect, behind one form."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from ellm_common.settings import given
from llm_service.backends.http.connection import Connection, Json, UnsupportedError
from llm_service.errors import LLMError, LLMRefusedError, UnreadableError
from llm_service.parsing import without_thoughts

TOP_TOKENS = 20
THINKING_TOKENS, FEWEST_THINKING_TOKENS = 4096, 512
_NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
_ANY_TOKEN = {"temperature": 100, "top_k": 100, "top_p": 1, "min_p": 0}
"""Ollama tells nothing if it draws the end of the text. What it tells ignores the temperature."""


class NoCompletionError(LLMError):
    """The server's answer has another form."""


class Token(NamedTuple):
    text: str
    top: list[tuple[str, float]]
    """The likeliest tokens in its place, with their log-probabilities."""


class Written(NamedTuple):
    text: str
    cut_off: bool
    tokens: list[Token]
    """Empty unless they were asked for, and the server tells them."""

    @property
    def only_thinks(self) -> bool:
        return not without_thoughts(self.text).strip()


class Model:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection = connection
        self._name = name
        self._thinks = False
        self._thinking_tokens = THINKING_TOKENS

    async def echo(self, texts: Sequence[str] | str) -> list[list[tuple[str, float]]]:
        """Each text's tokens, with their log-probabilities."""
        request = {"prompt": texts, "echo": True, "logprobs": 1, "max_tokens": 0}
        response = await self._post("completions", request)
        sent = [texts] if isinstance(texts, str) else texts
        with self._reading():
            choices = sorted(response["choices"], key=lambda each: each.get("index", 0))
            echoes = [each.get("logprobs") or {} for each in choices]
            # A server that ignores `echo` may tell of tokens that it wrote instead.
            if len(choices) != len(sent) or not all(
                told.get("tokens") and each["text"].rstrip().endswith(text.rstrip()[-16:])
                for each, told, text in zip(choices, echoes, sent, strict=True)
            ):
                raise UnsupportedError(
                    f"{self.connection.url} does not score prompts; set llm.scoring=auto"
                )
            return [list(zip(e["tokens"], e["token_logprobs"], strict=True)) for e in echoes]

    async def complete(
        self,
        prompt: str,
        limit: int,
        *,
        top: bool = False,
        temperature: float = 0,
        seed: int | None = None,
        stop: str | None = None,
    ) -> Written:
        """Continues the bare prompt."""
        sampling = given({"temperature": temperature, "seed": seed, "stop": stop and [stop]})
        if self.connection.ollama_url:
            return await self._complete_on_ollama(prompt, limit, top, sampling)
        request = {"prompt": prompt, "max_tokens": limit} | sampling
        request |= {"logprobs": TOP_TOKENS} if top else {}
        response = await self._post("completions", request)
        with self._reading():
            choice = response["choices"][0]
            return self._written(
                choice["text"], choice.get("finish_reason"), choice.get("logprobs")
            )

    async def chat(
        self,
        prompt: str,
        limit: int,
        *,
        top: bool = False,
        temperature: float = 0,
        seed: int | None = None,
    ) -> Written:
        """A model that spends its tokens on thought is asked not to, and is given more."""
        request: Json = {"messages": [{"role": "user", "content": prompt}], "max_tokens": limit}
        request |= given({"temperature": temperature, "seed": seed})
        request |= {"logprobs": True, "top_logprobs": TOP_TOKENS} if top else {}
        again = partial(self.chat, prompt, limit, top=top, temperature=temperature, seed=seed)
        if thinks := self._thinks and self._thinking_tokens:
            request |= _NO_THINKING | {"max_tokens": limit + thinks}
        try:
            response = await self._post("chat/completions", request)
        except UnsupportedError as error:
            if not thinks and "limit was reached" in str(error):  # OpenAI's, for a cut-off thought
                self._thinks = True
            elif thinks > FEWEST_THINKING_TOKENS and re.search("context|length|tokens", str(error)):
                self._thinking_tokens = thinks // 2
            else:
                raise
            return await again()
        with self._reading():
            choice = response["choices"][0]
            text = choice["message"].get("content") or ""
            if isinstance(text, list):  # of parts, of which some are thoughts
                text = "".join(part["text"] for part in text if part["type"] == "text")
            written = self._written(text, choice.get("finish_reason"), choice.get("logprobs"))
        if not (written.cut_off and written.only_thinks):
            return written
        if thinks:
            raise UnreadableError(
                f"it thought for {request['max_tokens']:,} tokens, without a reply"
            )
        self._thinks = True
        return await again()

    async def _complete_on_ollama(
        self, prompt: str, limit: int, top: bool, sampling: Json
    ) -> Written:
        """Its `/v1/completions` puts a prompt in the chat template, and drops log-probabilities."""
        options = (
            sampling | {"num_predict": limit, "repeat_penalty": 1} | (_ANY_TOKEN if top else {})
        )
        request = {"prompt": prompt, "raw": True, "stream": False, "options": options}
        request |= {"logprobs": True, "top_logprobs": TOP_TOKENS} if top else {}
        response = await self._post(f"{self.connection.ollama_url}/api/generate", request)
        with self._reading():
            tokens = {"content": response.get("logprobs")}
            return self._written(response["response"], response.get("done_reason"), tokens)

    async def _post(self, endpoint: str, request: Json) -> Json:
        response = await self.connection.post(endpoint, {"model": self._name} | request)
        if not isinstance(response, dict) or response.get("error"):
            raise self._no_completion(response)
        return response

    def _written(self, text: Any, reason: str | None, told: Json | None) -> Written:
        if reason == "content_filter":
            raise LLMRefusedError(f"{self.connection.url} refused a prompt by its content filter")
        if text is None and reason == "length":
            text = ""
        if not isinstance(text, str) or reason in ("abort", "error"):
            raise ValueError(f"it ended with {reason!r}")
        return Written(text, reason == "length", _tokens(told or {}))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._no_completion(error) from None

    def _no_completion(self, detail: object) -> NoCompletionError:
        url, quoted = self.connection.url, self.connection.quoted(detail)
        return NoCompletionError(f"{url} sent something other than a completion ({quoted})")


def _tokens(told: Json) -> list[Token]:
    """In the form of OpenAI's chat endpoint, or of its completions endpoint."""
    if "content" in told:
        return [
            Token(
                each["token"], [(e["token"], e["logprob"]) for e in each.get("top_logprobs") or ()]
            )
            for each in told["content"] or ()
        ]
    pairs = zip(told.get("tokens") or (), told.get("top_logprobs") or (), strict=False)
    return [Token(text, list((top or {}).items())) for text, top in pairs]
