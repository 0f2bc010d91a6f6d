"""Looks into the goal cache, and moves its entries in and out as JSON Lines."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ellm.config.loading import ConfigSource
from ellm.config.parts import load_settings
from ellm.config.settings import Settings
from ellm.store.outputs import OutputFile
from ellm_common.errors import InputError
from ellm_common.files import check_version, read_json_lines, replacing
from ellm_common.urls import redact
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import (
    FORMAT_VERSION,
    PAGE_SIZE,
    CacheError,
    CacheStore,
    Entry,
    as_entry,
)
from llm_service.cache.server import cache_file, provide_cache

FORMAT = "ellm-goal-cache"
_KEY = re.compile(r"[0-9a-f]{64}")


@contextmanager
def goal_cache(settings: Settings, *, served: bool = True) -> Iterator[CacheAddress]:
    """Yields the goal cache's address. Unless `served`, a private cache is its file, not Redis."""
    with ExitStack() as stack:
        try:
            if served or settings.cache.url:
                address = stack.enter_context(provide_cache(settings.cache))
            else:
                address = CacheAddress(str(cache_file(settings.cache)))
                address.open()
        except CacheError as error:
            raise InputError(f"cache: {error}") from None
        yield address


def cache_stats(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Counts the entries of the goal cache.

    Args:
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.

    Returns:
        `location`, `entries`, `without_goals`, and the entries of each of its `models`.
    """
    models: Counter[str] = Counter()
    empty = 0
    with _store(load_settings(config, preset=preset, overrides=overrides)) as (store, location):
        for page in store.pages():
            models.update(entry.model for entry in page.values())
            empty += sum(not entry.goals for entry in page.values())
    return {
        "location": location,
        "entries": models.total(),
        "without_goals": empty,
        "models": dict(models.most_common()),
    }


def export_cache(
    file: str | os.PathLike[str],
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    force: bool = False,
) -> int:
    """Writes every entry of the goal cache to a file, and returns how many.

    Args:
        file: The JSON Lines file to write.
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        force: Whether an existing file may be replaced.
    """
    export, count = OutputFile.checked(file, force), 0
    settings = load_settings(config, preset=preset, overrides=overrides)
    with _store(settings) as (store, _), export.draft() as draft, replacing(draft) as output:
        output.write(json.dumps({"format": FORMAT, "version": FORMAT_VERSION}) + "\n")
        for page in store.pages():
            output.writelines(
                json.dumps({"key": key, **page[key]._asdict()}) + "\n" for key in page
            )
            count += len(page)
    return count


def import_cache(
    file: str | os.PathLike[str],
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    force: bool = False,
) -> dict[str, int]:
    """Adds exported entries to the goal cache. If any is malformed, it adds none.

    Args:
        file: A file from `export_cache`.
        config: A YAML or JSON file, a mapping, or `Settings`. It goes on top of the preset.
        preset: The name of a preset.
        overrides: Settings to change, with dotted or nested keys.
        force: Whether cached answers that differ may be replaced.

    Returns:
        The numbers of `entries`, `added` and `replaced`.
    """
    settings = load_settings(config, preset=preset, overrides=overrides)
    entries = _read_export(Path(file).expanduser())
    keys = list(entries)
    pages = [keys[start : start + PAGE_SIZE] for start in range(0, len(keys), PAGE_SIZE)]
    with _store(settings) as (store, location):
        held = dict(zip(keys, (goals for page in pages for goals in store.get(page)), strict=True))
        added = [key for key in keys if held[key] is None]
        replaced = [key for key in keys if held[key] not in (None, entries[key].goals)]
        if replaced and not force:
            raise InputError(
                f"{location} has other answers to {len(replaced)} of these prompts, such as "
                f"{entries[replaced[0]].question!r}; import into another cache.dir, or replace "
                "them with --force"
            )
        for page in pages:
            store.put({key: entries[key] for key in page if held[key] != entries[key].goals})
    return {"entries": len(keys), "added": len(added), "replaced": len(replaced)}


@contextmanager
def _store(settings: Settings) -> Iterator[tuple[CacheStore, str]]:
    with goal_cache(settings, served=False) as address:
        yield address.open(), redact(address.location) if settings.cache.url else address.location


def _read_export(path: Path) -> dict[str, Entry]:
    """Reads and checks an export, or several that were joined end to end."""
    entries: dict[str, Entry] = {}
    has_header = False
    for number, line in read_json_lines(path):
        where = f"{path}, line {number}"
        if isinstance(line, dict) and line.get("format") == FORMAT:
            check_version(line, FORMAT_VERSION, where)
            has_header = True
            continue
        if not has_header:
            raise InputError(f"{where}: not the header that `ellm cache export` writes")
        entry = as_entry(line)
        if not entry or not _KEY.fullmatch(str(line.get("key"))):
            raise InputError(
                f"{where}: an entry has a `key` of 64 hex digits, a list of strings as `goals`, "
                "a `model` and a `question`"
            )
        if entries.setdefault(line["key"], entry).goals != entry.goals:
            raise InputError(f"{where}: this key is given twice, with other goals")
    if not has_header:
        raise InputError(f"{path} is empty")
    return entries
