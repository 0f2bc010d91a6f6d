"""Reads text files however an editor saved them, and writes them whole or not at all."""

import io
import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import yaml
from platformdirs.unix import Unix

from ellm_common.errors import InputError, first_line

MAX_BYTES = 2**32
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 100_000
"""With its aliases expanded."""
MAX_LINE = 2**20


def user_cache() -> Path:
    """In the XDG place on every system, as Hugging Face's is: a local Ray passes only that on."""
    return Unix("ellm").user_cache_path


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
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
    """A file that is too large is refused unread. A pipe has no size, so it is read in pieces."""
    data, size = bytearray(), path.stat().st_size
    with path.open("rb") as file:
        while max(size, len(data)) <= max_bytes:
            if not (piece := file.read(2**20)):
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
    """That draft, open for text."""
    with draft_of(path) as partial, partial.open("w", encoding="utf-8") as file:
        yield file
        if sync:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, data: Any, *, sync: bool = True) -> None:
    with replacing(path, sync=sync) as file:
        file.write(json.dumps(data, indent=2) + "\n")


def parse_json(text: str) -> Any:
    """Raises a `ValueError` for a key that is given twice, and for nesting without end."""
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]} is given twice")
    return mapping


def read_json_object(path: Path, newest: int | None = None) -> dict[str, Any]:
    """With `newest`, it must have a `version` up to that."""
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
    """As `parse_json_lines`, with one line in memory at a time."""
    with _reading(path), path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4])) as text:
            yield from _json_lines(iter(lambda: text.readline(MAX_LINE + 2), ""), path)


def parse_json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Blank lines are skipped."""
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
    if type(version := data.get("version")) is not int or version < 1:
        raise InputError(f"{where}: version is {version!r}, not a format's number")
    if version > newest:
        raise InputError(f"{where}: format {version} is from a newer ellm-rl; upgrade")


def read_yaml(path: Path) -> Any:
    """Plain values stay strings, for the setting's own type to read; null is None."""
    text = read_text(path, MAX_YAML_BYTES)
    if text.lstrip().startswith("{"):  # JSON may be indented with tabs, and YAML may not
        text = re.sub(r"(?m)^\s+|(?<=[:,])\t+", lambda blank: blank[0].replace("\t", " "), text)
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {first_line(error)}") from None


class _Loader(yaml.BaseLoader):
    _depth = _values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > MAX_YAML_DEPTH:
            problem = f"nested deeper than {MAX_YAML_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        before, node = self._values, super().compose_node(parent, index)
        # An alias gives a node again, and counts for all that the node holds.
        self._values = before + vars(node).setdefault("size", self._values - before + 1)
        if self._values > MAX_YAML_VALUES:
            problem = f"more than {MAX_YAML_VALUES:,} values, with its aliases expanded"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        self._depth -= 1
        return node

    def construct_scalar(self, node: Any) -> Any:
        null = node.style is None and node.value.lower() in ("", "~", "null")
        # JSON writes an emoji as two escapes, which YAML reads as two halves of a character.
        halves = super().construct_scalar(node).encode("utf-16", "surrogatepass")
        return None if null else halves.decode("utf-16", "replace")

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping
