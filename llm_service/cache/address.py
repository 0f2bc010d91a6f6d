"""How any process of a run opens the cache."""

from dataclasses import dataclass, field

from llm_service.cache.base import CacheStore
from llm_service.cache.redis import RedisCache
from llm_service.cache.sqlite import SqliteCache


@dataclass(frozen=True)
class CacheAddress:
    location: str = field(repr=False)
    """A Redis URL, which may hold a password, or the path of a SQLite file."""
    journaled: bool = False
    """Whether new Redis keys are listed, for `PrivateRedis` to keep on disk."""
    password: str | None = field(default=None, repr=False)
    """The Redis password, for a URL that has none."""

    @property
    def networked(self) -> bool:
        return self.location.startswith(("redis://", "rediss://"))

    def open(self) -> CacheStore:
        if "://" in self.location:
            return RedisCache(self.location, journaled=self.journaled, password=self.password)
        return SqliteCache(self.location)
