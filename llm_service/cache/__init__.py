"""The prompt-to-goals cache, in Redis or in a SQLite file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from llm_service.queries import Goals

FORMAT_VERSION = 1


class CacheError(RuntimeError):
    pass


class GoalCache(Protocol):
    """Entries are never changed or dropped. Either method may raise `CacheError`."""

    def get(self, keys: Sequence[str]) -> list[Goals | None]: ...

    def put(self, entries: Mapping[str, Goals]) -> None: ...


@dataclass(frozen=True)
class CacheAddress:
    """How any process of a run opens the cache."""

    location: str = field(repr=False)
    """A Redis URL, which may hold a password, or the path of a SQLite file."""
    journaled: bool = False
    """Whether new Redis keys are listed, for `PrivateRedis` to keep on disk."""

    def open(self) -> GoalCache:
        from llm_service.cache.redis import RedisCache
        from llm_service.cache.sqlite import SqliteCache

        if "://" in self.location:
            return RedisCache(self.location, journaled=self.journaled)
        return SqliteCache(self.location)


def redact(url: str) -> str:
    """`url` without its password, wherever a Redis URL can hold one."""
    scheme, _, rest = url.partition("://")
    query = urlsplit(url).query
    base = rest.rpartition("@")[2].partition("?")[0]
    options = [each for each in query.split("&") if each and "password" not in each.split("=")[0]]
    return f"{scheme}://{base}" + (f"?{'&'.join(options)}" if options else "")


def encode(goals: Goals) -> str:
    return json.dumps(goals)


def decode(value: str | bytes | None) -> Goals | None:
    """A damaged entry reads as a miss, never as "no goals"."""
    try:
        goals = json.loads(value or "")
    except ValueError:
        return None
    valid = isinstance(goals, list) and all(isinstance(goal, str) for goal in goals)
    return tuple(goals) if valid else None
