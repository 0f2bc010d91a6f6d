"""The cache in a Redis server: one string key per query."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from llm_service.cache import FORMAT_VERSION, CacheError, decode, encode, redact
from llm_service.queries import Goals

PREFIX = f"ellm:v{FORMAT_VERSION}:goals:"
JOURNAL = f"ellm:v{FORMAT_VERSION}:journal"
TIMEOUT_SECONDS = 3


class RedisCache:
    def __init__(self, url: str, *, journaled: bool = False) -> None:
        self._name = redact(url)
        self._journaled = journaled
        self._redis: Any = redis.Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),
            decode_responses=True,
            encoding_errors="replace",
        )

    def ping(self) -> None:
        with self._errors():
            self._redis.ping()

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        with self._errors():
            values = self._redis.mget([PREFIX + key for key in keys]) if keys else []
        return [decode(value) for value in values]

    def put(self, entries: Mapping[str, Goals]) -> None:
        if not entries:
            return
        with self._errors(), self._redis.pipeline() as transaction:
            transaction.mset({PREFIX + key: encode(goals) for key, goals in entries.items()})
            if self._journaled:
                transaction.rpush(JOURNAL, *entries)
            transaction.execute()

    @contextmanager
    def journal(self) -> Iterator[dict[str, Goals]]:
        """The entries put since the last call. They stay listed if the block fails."""
        with self._errors():
            keys = self._redis.lrange(JOURNAL, 0, -1)
            found = zip(keys, self.get(keys), strict=True)
            yield {key: goals for key, goals in found if goals is not None}
            self._redis.ltrim(JOURNAL, len(keys), -1)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise CacheError(f"Redis at {self._name}: {error}") from None
