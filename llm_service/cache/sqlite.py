"""The cache in a SQLite file, which any number of runs can share."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from llm_service.cache.base import FORMAT_VERSION, PAGE_SIZE, CacheError, Entry, decode, encode
from llm_service.queries import Goals


class SqliteCache:
    def __init__(self, path: str) -> None:
        self._path = path
        with self._connection() as database:
            [(version,)] = database.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise CacheError(f"{path} has format {version}, from a newer ellm-rl; upgrade")
            if version == 0:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS goals (key TEXT PRIMARY KEY, entry TEXT NOT NULL)"
                )
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        with self._connection() as database:
            select = "SELECT entry FROM goals WHERE key = ?"
            rows = [database.execute(select, (key,)).fetchone() for key in keys]
        entries = [decode(row[0]) if row else None for row in rows]
        return [entry.goals if entry else None for entry in entries]

    def put(self, entries: Mapping[str, Entry]) -> None:
        with self._connection() as database:
            rows = [(key, encode(entry)) for key, entry in entries.items()]
            database.executemany("INSERT OR REPLACE INTO goals VALUES (?, ?)", rows)

    def pages(self) -> Iterator[dict[str, Entry]]:
        with self._connection() as database:
            cursor = database.execute("SELECT key, entry FROM goals")
            while rows := cursor.fetchmany(PAGE_SIZE):
                decoded = ((key, decode(value)) for key, value in rows)
                yield {key: entry for key, entry in decoded if entry}

    def incarnation(self) -> str:
        return self._path

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise CacheError(f"the goal cache {self._path}: {error}") from None
