"""The cache in a Redis server: one string key per query."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from ellm_common.secrets import REDIS_PASSWORD_VARIABLE
from ellm_common.urls import redact
from llm_service.cache.base import FORMAT_VERSION, PAGE_SIZE, CacheError, Entry, decode, encode
from llm_service.queries import Goals

PREFIX = f"ellm:v{FORMAT_VERSION}:goals:"
JOURNAL = f"ellm:v{FORMAT_VERSION}:journal"
TIMEOUT_SECONDS = 3


class RedisCache:
    def __init__(self, url: str, *, journaled: bool = False, password: str | None = None) -> None:
        self._name = redact(url)
        self._journaled = journaled
        self._url = re.sub(r"(?i)[?&]password=", lambda key: key[0].lower(), url)
        self._password = password

    @cached_property
    def _redis(self) -> Any:
        options: dict[str, Any] = {
            "password": self._password,
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 1),
            "decode_responses": True,
            "encoding_errors": "replace",
        }
        single: Any = redis.Redis.from_url(self._url, **options)
        with suppress(redis.ResponseError):  # a user may not be allowed to ask
            if single.info("cluster").get("cluster_enabled"):
                single.close()
                return redis.RedisCluster.from_url(self._url, **options)
        return single

    @property
    def _sharded(self) -> bool:
        """Whether Redis is in cluster mode, where one command cannot reach several shards."""
        return isinstance(self._redis, redis.RedisCluster)

    def ping(self) -> None:
        with self._errors():
            self._redis.ping()

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        found = self._entries(keys)
        return [found[key].goals if key in found else None for key in keys]

    def put(self, entries: Mapping[str, Entry]) -> None:
        if not entries:
            return
        values = {PREFIX + key: encode(entry) for key, entry in entries.items()}
        with self._errors():
            if self._sharded:
                self._redis.mset_nonatomic(values)
                return
            with self._redis.pipeline() as transaction:
                transaction.mset(values)
                if self._journaled:
                    transaction.rpush(JOURNAL, *entries)
                transaction.execute()

    def pages(self) -> Iterator[dict[str, Entry]]:
        with self._errors():
            names = self._redis.scan_iter(f"{PREFIX}*", count=PAGE_SIZE)
            keys = list({name.removeprefix(PREFIX) for name in names})  # a scan may repeat one
        for start in range(0, len(keys), PAGE_SIZE):
            yield self._entries(keys[start : start + PAGE_SIZE])

    def incarnation(self) -> str:
        with self._errors():
            return "cluster" if self._sharded else str(self._redis.info("server").get("run_id"))

    @contextmanager
    def journal(self) -> Iterator[dict[str, Entry]]:
        """Yields the entries put since the last call. They stay listed if the block fails."""
        with self._errors():
            keys = self._redis.lrange(JOURNAL, 0, -1)
            yield self._entries(keys)
            self._redis.ltrim(JOURNAL, len(keys), -1)

    def _entries(self, keys: Sequence[str]) -> dict[str, Entry]:
        with self._errors():
            read = self._redis.mget_nonatomic if self._sharded else self._redis.mget
            values = read([PREFIX + key for key in keys]) if keys else []
        decoded = zip(keys, map(decode, values), strict=True)
        return {key: entry for key, entry in decoded if entry}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            raise CacheError(
                f"Redis at {self._name} wants another password; set {REDIS_PASSWORD_VARIABLE}"
            ) from None
        except (
            redis.RedisError,
            RedisClusterException,
            TypeError,
        ) as error:  # the last for an unknown option
            raise CacheError(f"Redis at {self._name}: {error}") from None
