"""The prompt-to-goals cache, in Redis or in a SQLite file."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from llm_service.queries import Goals

FORMAT_VERSION = 1
PAGE_SIZE = 5000
_OPTION_STARTS = re.compile(r"[&;](?=[^&;]*=)")


class CacheError(RuntimeError):
    pass


class Entry(NamedTuple):
    goals: Goals
    model: str
    question: str
    """The end of the prompt. It and `model` are for people to read; the key covers both."""


class GoalCache(Protocol):
    """A run never changes or drops an entry. Any method may raise `CacheError`."""

    def get(self, keys: Sequence[str]) -> list[Goals | None]: ...

    def put(self, entries: Mapping[str, Entry]) -> None: ...


class CacheStore(GoalCache, Protocol):
    def pages(self) -> Iterator[dict[str, Entry]]:
        """Every entry, some thousands at a time."""

    def life(self) -> str:
        """Another one after a restart of the server."""


class CacheSource(Protocol):
    """It can be sent to another process."""

    def open(self) -> GoalCache: ...


@dataclass(frozen=True)
class CacheAddress:
    """How any process of a run opens the cache."""

    location: str = field(repr=False)
    """A Redis URL, which may hold a password, or the path of a SQLite file."""
    journaled: bool = False
    """Whether new Redis keys are listed, for `PrivateRedis` to keep on disk."""
    password: str | None = field(default=None, repr=False)
    """For a URL that has none."""

    @property
    def networked(self) -> bool:
        return self.location.startswith(("redis://", "rediss://"))

    def open(self) -> CacheStore:
        from llm_service.cache.redis import RedisCache
        from llm_service.cache.sqlite import SqliteCache

        if "://" in self.location:
            return RedisCache(self.location, journaled=self.journaled, password=self.password)
        return SqliteCache(self.location)


def is_secret(option: str) -> bool:
    """Of `name=value` in a URL's query."""
    return bool(re.search("pass|pwd|secret|token|key$", unquote(option.split("=")[0]).lower()))


def redact(url: str) -> str:
    """`url` without its password, wherever a URL can hold one."""
    scheme, _, rest = url.partition("://")
    base, _, query = rest.partition("?")
    options = [each for each in _OPTION_STARTS.split(query) if each and not is_secret(each)]
    credentials, _, place = (base + (f"?{'&'.join(options)}" if options else "")).rpartition("@")
    user, has_password, _ = credentials.partition(":")  # a word alone is often meant as a password
    return f"{scheme}://" + (f"{user}:@" if user and has_password else "") + place


def encode(entry: Entry) -> str:
    return json.dumps(entry._asdict())


def decode(value: str | bytes | None) -> Entry | None:
    """A damaged entry reads as a miss, never as "no goals"."""
    try:
        return as_entry(json.loads(value or ""))
    except ValueError:
        return None


def as_entry(data: Any) -> Entry | None:
    match data:
        case {"goals": list(goals), "model": str(model), "question": str(question)}:
            if all(isinstance(goal, str) for goal in goals):
                return Entry(tuple(goals), model, question)
    return None
