"""The backend for any server with OpenAI's interface."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import openai

from llm_service.backends.base import Backend
from llm_service.backends.tokens import shared_start
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.parsing import Reply, without_thoughts
from llm_service.queries import Choice, Completion
from llm_service.settings import API_KEY_VARIABLE

Q = TypeVar("Q")
A = TypeVar("A")

TOP_TOKENS = 20
THINKING_TOKENS = 4096
_PASSING_STATUSES = (408, 409, 429)
_NO_QUOTA = "insufficient_quota"
_NEWER_LIMIT = "max_completion_tokens"


class HTTPBackend(Backend):
    """The client library does the retries, with exponential backoff and `Retry-After`."""

    _client: Any = None
    _limit_name = "max_tokens"
    _thinking_tokens = 0
    """Added to each reply's limit, once the model has been seen to spend it all on thought."""

    async def start(self) -> None:
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise LLMRefusedError(f"{API_KEY_VARIABLE} has a character that no key has")
        self._client = self._client or openai.AsyncOpenAI(
            base_url=self.settings.url,
            api_key=self.api_key
            or "none",  # or it would send OPENAI_API_KEY to whatever the URL is
            timeout=self.settings.timeout_seconds,
            max_retries=self.settings.retries,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [_mark_final]}),
        )

    async def score(self, choices: Sequence[Choice]) -> Sequence[list[float] | LLMError]:
        return await self._each(self._score, choices)

    async def generate(self, completions: Sequence[Completion]) -> Sequence[Reply | LLMError]:
        return await self._each(self._generate, completions)

    async def close(self) -> None:
        if (client := self._client) is not None:
            self._client = None
            await client.close()

    async def _score(self, choice: Choice) -> list[float]:
        if self.settings.chat:
            return await self._score_first_word(choice)
        texts = [choice.prefix + choice.question, *choice.texts]
        response = await self._client.completions.create(
            model=self.settings.model, prompt=texts, echo=True, logprobs=1, max_tokens=0
        )
        echoes = [each.logprobs for each in sorted(response.choices, key=lambda each: each.index)]
        if len(echoes) != len(texts) or not all(each and each.tokens for each in echoes):
            raise LLMRefusedError(
                f"{self.settings.url} does not score prompts (`echo` with `logprobs`), which "
                "these goals need; set goals.strategy=open, or closed with llm.chat=true"
            )
        start = len(shared_start([each.tokens for each in echoes]))
        return [sum(each.token_logprobs[start:]) for each in echoes[1:]]

    async def _score_first_word(self, choice: Choice) -> list[float]:
        """A chat endpoint tells of its likeliest tokens alone. One that it omits is rarer."""
        prompt = choice.prefix + choice.question
        response = await self._chat(prompt, 1, logprobs=True, top_logprobs=TOP_TOKENS)
        if not (told := response.choices[0].logprobs):
            raise LLMRefusedError(
                f"{self.settings.url} gives no `logprobs`, which closed goals need; "
                "set goals.strategy=open"
            )
        top = told.content[0].top_logprobs
        rarer = min(each.logprob for each in top) - 1
        found = [
            [each.logprob for each in top if each.token.strip().lower() == word.lower()]
            for word in choice.goals
        ]
        if not any(found):  # all would tie, and that would be cached as an answer
            raise LLMError(
                f"{self.settings.url} began with {top[0].token!r}, and not with "
                f"{' or '.join(choice.goals)}; if its model thinks first, turn that off"
            )
        return [float(np.logaddexp.reduce(each or [rarer])) for each in found]

    async def _generate(self, completion: Completion) -> Reply:
        prompt = completion.prefix + completion.question
        request: dict[str, Any] = {"temperature": completion.temperature, "seed": completion.seed}
        limit = completion.max_tokens + (thinking := self._thinking_tokens)
        if self.settings.chat:  # no stop: a blank line may follow a word of introduction
            response = await self._chat(prompt, limit, **request)
            text = response.choices[0].message.content
        else:
            request |= {"max_tokens": limit, "model": self.settings.model}
            stop = [completion.stop]
            response = await self._client.completions.create(prompt=prompt, stop=stop, **request)
            text = response.choices[0].text
        reason = response.choices[0].finish_reason
        if reason == "content_filter":
            raise LLMRefusedError(f"{self.settings.url} refused a prompt by its content filter")
        if self.settings.chat and reason == "length" and not without_thoughts(text or "").strip():
            if thinking:
                raise LLMError(f"{self.settings.url} thought for {limit:,} tokens, without a reply")
            self._thinking_tokens = THINKING_TOKENS
            return await self._generate(completion)
        if not isinstance(text, str) or reason in ("abort", "error"):
            raise ValueError(f"it ended with {reason!r}")
        return Reply(text, cut_off=reason == "length")

    async def _chat(self, prompt: str, limit: int, **request: Any) -> Any:
        name, messages = self._limit_name, [{"role": "user", "content": prompt}]
        try:
            return await self._client.chat.completions.create(
                model=self.settings.model, messages=messages, **request, **{name: limit}
            )
        except openai.BadRequestError as error:
            if name == _NEWER_LIMIT or _NEWER_LIMIT not in str(error):
                raise
        self._limit_name = _NEWER_LIMIT
        return await self._chat(prompt, limit, **request)

    async def _each(
        self, ask: Callable[[Q], Awaitable[A]], queries: Sequence[Q]
    ) -> list[A | LLMError]:
        """All at once, so `llm.batch_size` bounds the requests in flight."""
        results = await asyncio.gather(*map(ask, queries), return_exceptions=True)
        return [self._explain(e) if isinstance(e, BaseException) else e for e in results]

    def _explain(self, error: BaseException) -> LLMError:
        """A new error, since the client library's may quote the key."""
        if isinstance(error, LLMError):
            return error
        url, detail = self.settings.url, " ".join(str(error).split())
        detail = (detail.replace(self.api_key, "[key]") if self.api_key else detail)[:300]
        if isinstance(error, openai.APIConnectionError):
            return LLMError(f"{url}: {detail}")
        if not isinstance(error, openai.APIStatusError):
            return LLMError(f"{url} sent something other than a completion ({detail})")
        status = error.status_code
        hint = f"; check {API_KEY_VARIABLE}" if status in (401, 403) else ""
        kind = LLMError if status >= 500 or status in _PASSING_STATUSES else LLMRefusedError
        if error.response.extensions.get(_NO_QUOTA):
            kind, hint = LLMRefusedError, f"; the key's quota is spent ({_NO_QUOTA})"
        return kind(f"{url} answered {status} ({detail}){hint}")


async def _mark_final(response: Any) -> None:
    """Keeps the client library from retrying a 429 that no wait would end."""
    if response.status_code == 429 and _NO_QUOTA.encode() in await response.aread():
        response.headers["x-should-retry"] = "false"
        response.extensions[_NO_QUOTA] = True
