"""Reads a state's named fields as plain values."""

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from actors.envs.facts.names import in_words, role_of, without_score
from actors.envs.states import State

MAX_FIELDS, MAX_DEPTH = 256, 4
MAX_LABEL_WORDS = 8


class _Unnamed:
    """Stands for an array or an object, whose parts have no names to put into words."""


UNNAMED = _Unnamed()
Value = bool | int | float | str | frozenset[str] | _Unnamed | None
Fields = dict[str, Value]


def named_fields(state: State) -> Fields:
    """Returns the fields of a state's `info` and observation. A text observation is one field."""
    observation = state.observation
    if isinstance(observation, str):  # it is prose, however short
        observation = {
            "observation": observation if is_prose(observation.strip()) else f"{observation}."
        }
    elif not isinstance(observation, Mapping):
        observation = {}
    found = flat_fields(observation) | flat_fields(state.info)
    kept = {name: without_score(e) if type(e) is str else e for name, e in found.items()}
    return {name: e for name, e in kept.items() if e is not None or found[name] is None}


def flat_fields(values: Mapping[Any, Any]) -> Fields:
    """Returns plain values by name. A nested field's name starts with that of its parent."""
    found: Fields = {}
    for name, value in _leaves(values, "", MAX_DEPTH):
        if len(found) == MAX_FIELDS:
            break
        plain = _plain(name, value)
        if type(plain) is not float or math.isfinite(plain):
            found[name] = plain
    return found


def is_number(value: Value) -> bool:
    return type(value) is int or type(value) is float


def is_prose(value: Value) -> bool:
    """Tells a text that speaks for itself from a label, which needs its field's name."""
    if not isinstance(value, str):
        return False
    return value.endswith((".", "!", "?")) or len(value.split()) > MAX_LABEL_WORDS


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def _leaves(values: Mapping[Any, Any], parent: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{parent} {in_words(key.name if isinstance(key, Enum) else str(key))}".strip()
        if is_dataclass(value) and not isinstance(value, type | Enum):
            value = {each.name: getattr(value, each.name) for each in fields(value)}
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, Mapping) and depth:
            yield from _leaves(value, name, depth - 1)
        else:
            yield name, value


def _plain(name: str, value: Any) -> Value:
    if isinstance(value, Enum):
        return in_words(value.name)
    if isinstance(value, np.ndarray) and value.dtype == np.uint8 and role_of(name) == "message":
        value = value.tobytes().rstrip(b"\0") if value.ndim == 1 and "message" in name else value
    if isinstance(value, np.ndarray | np.generic):
        is_text = value.dtype.kind in "UO"
        value = value.item() if value.size == 1 and not (is_text and value.ndim) else value
        value = value.tolist() if isinstance(value, np.ndarray) and is_text else value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return " ".join(value.split()) if " " in value or "\n" in value else value.replace("_", " ")
    if isinstance(value, float | Decimal | Fraction):
        return float(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, list | tuple | Set):
        return _collection(name, value)
    return UNNAMED


def _collection(name: str, items: Any) -> Value:
    """Returns the labels in a collection. A list of numbers is no collection, but a vector."""
    labels = [_plain(name, each) for each in items]
    kinds = (str, int) if isinstance(items, Set) else str
    if not all(isinstance(each, kinds) for each in labels):
        return UNNAMED
    if role_of(name) == "message":
        return " ".join(sentence(str(each)) for each in labels if each)
    # A second apple is another item, or its coming would not show.
    return frozenset(
        f"another {each}" if each in labels[:at] else str(each) for at, each in enumerate(labels)
    )
