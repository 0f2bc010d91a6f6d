"""Reads text files however an editor saved them, and writes them whole or not at all."""

import io
import json
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from platformdirs.unix import Unix
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import BaseConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ellm_common.errors import InputError, first_line

MAX_BYTES = 2**32
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 100_000
MAX_LINE = 2**20


def user_cache() -> Path:
    """Returns the cache folder, in the XDG place on every system: a local Ray passes that on."""
    return Unix("ellm").user_cache_path


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Reads a file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    with _reading(path):
        data = _read_bytes(path, max_bytes)
        return data.decode(json.detect_encoding(data))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text ({error}); save it as UTF-8") from None


def _read_bytes(path: Path, max_bytes: int) -> bytearray:
    """Reads a file up to a limit. A pipe has no size to check first, so it is read in pieces."""
    data, size = bytearray(), path.stat().st_size
    with path.open("rb") as file:
        while max(size, len(data)) <= max_bytes:
            piece = file.read(2**20)
            if not piece:
                return data
            data += piece
    raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields where to write a file that takes the place of `path` once the block has succeeded.

    Each call has a name of its own, so that two writers never share a draft.
    """
    partial = path.with_name(f"ellm-{secrets.token_hex(8)}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[TextIO]:
    """Yields a `draft_of` the path, open for text."""
    with draft_of(path) as partial, partial.open("w", encoding="utf-8") as file:
        yield file
        if sync:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, data: Any, *, sync: bool = True) -> None:
    with replacing(path, sync=sync) as file:
        file.write(json.dumps(data, indent=2) + "\n")


def parse_json(text: str) -> Any:
    """Parses JSON, and raises a `ValueError` for a duplicate key or too deep a nesting."""
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]} is given twice")
    return mapping


def read_json_object(path: Path, newest: int | None = None) -> dict[str, Any]:
    """Reads a stored file. If `newest` is given, it must have a `version` up to that."""
    text = read_text(path)
    try:
        data = parse_json(text)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object")
    if newest:
        check_version(data, newest, str(path))
    return data


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Yields each JSON line's number and value, with one line in memory at a time."""
    with _reading(path), path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4])) as text:
            yield from _json_lines(iter(lambda: text.readline(MAX_LINE + 2), ""), path)


def parse_json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yields each line's number and value. Blank lines are skipped."""
    return _json_lines(io.StringIO(text, newline=None), path)


def _json_lines(lines: Iterable[str], path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE + 1:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE:,} characters")
        if line.strip():
            try:
                yield number, parse_json(line.lstrip("\N{BYTE ORDER MARK}"))  # files may be joined
            except ValueError as error:
                reason = getattr(error, "msg", error)
                raise InputError(f"{path}, line {number}: not JSON ({reason})") from None


def check_version(data: Mapping[str, Any], newest: int, where: str) -> None:
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{where}: version is {version!r}, not a format's number")
    if version > newest:
        raise InputError(f"{where}: format {version} is from a newer ellm-rl; upgrade")


def read_yaml(path: Path) -> Any:
    """Reads YAML or JSON. In YAML, plain values stay strings, for the setting's type to read."""
    text = read_text(path, MAX_YAML_BYTES)
    yaml = YAML(typ="base", pure=True)
    yaml.Constructor, yaml.max_depth = _TextOrNull, MAX_YAML_DEPTH
    try:
        data = parse_json(text) if path.suffix == ".json" else yaml.load(text)
    except MaxDepthExceededError:
        raise InputError(f"{path}: nested deeper than {MAX_YAML_DEPTH} levels") from None
    except MarkedYAMLError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise InputError(f"{path}: {first_line(error)}") from None
    if next(islice(_values(data), MAX_YAML_VALUES, None), False):
        raise InputError(f"{path}: more than {MAX_YAML_VALUES:,} values, with its aliases expanded")
    return data


class _TextOrNull(BaseConstructor):
    def construct_scalar(self, node: Any) -> Any:
        is_null = node.style is None and node.value.lower() in ("", "~", "null")
        return None if is_null else super().construct_scalar(node)


def _values(data: Any) -> Iterator[bool]:
    """Yields once for each value, however often aliases repeat it."""
    yield True
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _values(each)
