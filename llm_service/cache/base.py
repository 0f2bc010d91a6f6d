"""The cache's interface, and the format of an entry."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ellm_common.errors import RunError
from llm_service.queries import Goals

FORMAT_VERSION = 1
PAGE_SIZE = 5000


class CacheError(RunError):
    pass


class Entry(NamedTuple):
    goals: Goals
    model: str
    question: str
    """The end of the prompt. It and `model` are for people to read; the key covers both."""


class GoalCache(Protocol):
    """A cache of goals by key. A run never changes an entry. Any method may raise `CacheError`."""

    def get(self, keys: Sequence[str]) -> list[Goals | None]: ...

    def put(self, entries: Mapping[str, Entry]) -> None: ...


class CacheStore(GoalCache, Protocol):
    def pages(self) -> Iterator[dict[str, Entry]]:
        """Yields every entry, some thousands at a time."""

    def incarnation(self) -> str:
        """Returns an id that changes when the server restarts."""


class CacheSource(Protocol):
    """A way to open the cache, which can be sent to another process."""

    def open(self) -> GoalCache: ...


def encode(entry: Entry) -> str:
    return json.dumps(entry._asdict())


def decode(value: str | bytes | None) -> Entry | None:
    """Parses a stored entry. A damaged one reads as a miss, never as "no goals"."""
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
