"""Resolves settings from a preset, a file and overrides, and reports every mistake at once."""

import difflib
import os
import re
import reprlib
from collections.abc import Iterator, Mapping
from decimal import Decimal
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from ellm.errors import InputError
from ellm.settings import Settings
from ellm.text_files import read_yaml
from ellm.validation import complaint
from llm_service.templates import TemplateError, load_templates

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Settings | None

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}

_NUMBER = re.compile(r"([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) ?([kM]?)", re.IGNORECASE)
_MULTIPLIERS = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6}


def _leaves(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _leaves(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


FIELDS = dict(_leaves(Settings))
"""Every setting, by its dotted name."""
SECTIONS = {key.partition(".")[0] for key in FIELDS if "." in key}


def load_settings(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """The preset, then `config` (a YAML file, a mapping or `Settings`), then `overrides`.

    Keys may be nested or dotted. Raises an `InputError` that lists every mistake.
    """
    problems: list[str] = []
    if preset not in PRESETS:
        problems.append(f"preset: there is no {preset!r}; choose from {', '.join(PRESETS)}")
    values: dict[str, Any] = {}
    for layer in (PRESETS.get(preset), config, overrides):
        values |= _flatten(_as_mapping(layer), problems)

    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = _read(FIELDS[key], value)
    if isinstance(folder := nested.get("goals", {}).get("templates"), str):
        try:
            load_templates(folder)
        except TemplateError as error:
            problems.append(f"goals.templates: {error}")
    try:
        settings = Settings.model_validate(nested)
    except ValidationError as error:
        problems += map(_describe, error.errors())
    if problems:
        raise InputError("\n".join(problems))
    return settings


def flat_settings(source: ConfigSource) -> dict[str, Any]:
    """What a file or a mapping sets, by dotted key. The values are not checked."""
    problems: list[str] = []
    values = _flatten(_as_mapping(source), problems)
    if problems:
        raise InputError("\n".join(problems))
    return values


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the arguments that a caller left out."""
    return {key: value for key, value in values.items() if value is not None}


def values_of(settings: Settings, starts: tuple[str, ...]) -> dict[str, Any]:
    """Those whose dotted keys so start."""
    return {key: attrgetter(key)(settings) for key in FIELDS if key.startswith(starts)}


def changed_keys(settings: Settings, other: Settings) -> list[str]:
    return [key for key in FIELDS if attrgetter(key)(settings) != attrgetter(key)(other)]


def choices(field: FieldInfo) -> list[Any]:
    """The values that a setting can have, if there are only a few."""
    types = [field.annotation, *get_args(field.annotation)]
    return [value for each in types if get_origin(each) is Literal for value in get_args(each)]


def read_number(text: str) -> int | float | str:
    """Such as `5e6`, `5_000_000` or `5M`. Any other text stays as it is."""
    number = _NUMBER.fullmatch(text.strip())
    if not number or number[2] not in _MULTIPLIERS:
        return text
    exact = Decimal(number[1].replace("_", "")) * _MULTIPLIERS[number[2]]
    return int(exact) if exact == int(exact) else float(exact)


def _as_mapping(source: ConfigSource) -> Mapping[str, Any]:
    if isinstance(source, Settings):
        return source.model_dump()
    if source is None or isinstance(source, Mapping):
        return source or {}
    data = read_yaml(Path(source).expanduser())
    if not isinstance(data, dict | None):
        raise InputError(f"{source} must hold settings, as lines like `steps: 1000`")
    return data or {}


def _flatten(mapping: Mapping[str, Any], problems: list[str]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    entries = [(_normalise(key), value) for key, value in mapping.items()]
    for key, value in entries:  # sections add their entries to the list as it is read
        if key in SECTIONS and isinstance(value, Mapping | None):
            entries += [(f"{key}.{_normalise(name)}", each) for name, each in (value or {}).items()]
        elif key in SECTIONS:
            example = next(name for name in FIELDS if name.startswith(f"{key}."))
            problems.append(f"{key}: this is a section; set one of its keys, such as {example}")
        elif key not in FIELDS:
            problems.append(f"{key}: unknown setting{_suggestion(key)}")
        elif key in flat:
            problems.append(f"{key}: given twice")
        elif isinstance(value, bool) and FIELDS[key].annotation is not bool:
            problems.append(f"{key}: is not a switch (got {value})")
        else:
            flat[key] = value
    return flat


def _normalise(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def _suggestion(key: str) -> str:
    name = key.rpartition(".")[2]
    close = [known for known in FIELDS if known.rpartition(".")[2] == name]
    close = difflib.get_close_matches(key, close, n=1, cutoff=0.9) or close
    close = close or difflib.get_close_matches(key, [*FIELDS, *sorted(SECTIONS)], n=1)
    return f"; did you mean {' or '.join(close)}?" if close else "; `ellm config` lists them all"


def _read(field: FieldInfo, value: Any) -> Any:
    """Understands `5M` and `ELLM`, and leaves the rest to pydantic."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str):
        return value
    value = value.strip()
    if options := choices(field):
        name = re.sub(r"[\s-]+", "_", value.lower())
        return {str(each): each for each in options}.get(name, value)
    numeric = {int, float} & {field.annotation, *get_args(field.annotation)}
    return read_number(value) if numeric else value


def _describe(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    message = complaint(error)
    if key not in FIELDS:  # a rule about several settings, which names them itself
        return message
    got = "" if key.endswith(".url") else f" (got {reprlib.repr(error['input'])})"  # may be secret
    return f"{key}: {message}{got}"
