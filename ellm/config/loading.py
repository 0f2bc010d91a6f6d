"""Resolves settings from a preset, a file and overrides, and reports every mistake at once."""

import difflib
import os
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from ellm.config.settings import Settings, TransferSettings
from ellm.extensions import extension, yaml_files
from ellm_common.errors import InputError
from ellm_common.files import read_yaml
from ellm_common.migrations import is_whole_config, upgrade_config
from ellm_common.parts import PartKind
from ellm_common.secrets import name_hosts
from ellm_common.settings import Role, complaint, plain_name
from learner.settings import BonusSettings
from llm_service.strategies.templates import load_templates

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Settings | None

PRESETS = yaml_files("presets")
DISCOVER = {"goals.max_goals": 32, "reward.penalty": 0.25, "learner.gamma": 0.95}
"""With `goals.strategy=discover`, these take the place of the defaults."""
BESIDE_GAME = {"reward.penalty": 0.05, "reward.rarity": 0, "reward.repeats": 0}
"""With `reward.game_weight` too, these do, so that the goals do not outweigh the game."""
FOUND_FROM = {"reward.encoder": "reward.revision", "llm.url": "llm.scoring"}
"""A run stores what it has found out about a model, which does not hold for another."""


def _leaves(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _leaves(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


FIELDS = dict(_leaves(Settings))
"""Every setting, by its dotted name."""
SECTIONS = {key.partition(".")[0] for key in FIELDS if "." in key}
PARTS = [each for field in FIELDS.values() for each in field.metadata if isinstance(each, PartKind)]
"""The settings that name a plug-in."""
_OPTIONS = tuple(f"{kind.options}." for kind in PARTS)


def keys_with(role: Role) -> tuple[str, ...]:
    return tuple(key for key, field in FIELDS.items() if role in field.metadata)


PLACEMENT = (
    *("serial", "cache.", "cluster.", "dashboard.", "output.", "actors."),
    *("eval.episodes", "eval.every"),
    *(*keys_with(Role.PLACEMENT), "captioner.model", "captioner.gpus"),
    *("llm.backend", "llm.batch_size", "llm.max_", "llm.timeout_seconds", "llm.retries", "llm.url"),
    *("llm.gpus", "llm.tensor_parallel", "reward.gpus", "learner.gpus", "learner.threads"),
)
"""How the keys start of settings that say where and how a run is carried out, not what it is."""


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
        new = _flatten(_as_mapping(layer), problems)
        for kind in PARTS:  # options do not pass from one part to another
            if (old := values.get(kind.setting)) and new.get(kind.setting, old) != old:
                values = {k: v for k, v in values.items() if not k.startswith(f"{kind.options}.")}
        for source, found in FOUND_FROM.items():
            if source in values and new.get(source, values[source]) != values[source]:
                values.pop(found, None)
        values |= new
    if plain_name(str(values.get("goals.strategy"))) == "discover":
        values = _discover_defaults(values) | values
    env = plain_name(str(values.get("env.name", FIELDS["env.name"].default)))
    values = extension(env, "defaults:DEFAULTS", {}) | values
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(lambda inner, each: inner.setdefault(each, {}), sections, nested)[name] = value
    if isinstance(folder := values.get("goals.templates"), str | os.PathLike):
        try:
            load_templates(os.fspath(folder).strip())
        except InputError as error:
            problems.append(f"goals.templates: {error}")
    try:
        settings = Settings.model_validate(nested)
    except ValidationError as error:
        problems += map(_describe, error.errors())
    if problems:
        raise InputError("\n".join(problems))
    return settings


def _discover_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """The control shares them, but for the judge: it asks no LLM."""
    method = str(values.get("method", "ellm"))
    judged = plain_name(method) == "ellm" or ":" in method
    defaults: dict[str, Any] = DISCOVER | ({"reward.matcher": "judge"} if judged else {})
    with suppress(TypeError, ValueError):  # a bad value is reported with all the others
        if float(values.get("reward.game_weight", 0)):
            defaults |= BESIDE_GAME
    return defaults


def flat_settings(source: ConfigSource) -> dict[str, Any]:
    """What a file or a mapping sets, by dotted key. The values are not checked."""
    problems: list[str] = []
    values = _flatten(_as_mapping(source), problems)
    if problems:
        raise InputError("\n".join(problems))
    return values


def name_typed_hosts(*sources: ConfigSource) -> None:
    """Allows the user's secrets for the hosts in these sources, unless one is a run's config."""
    for source in sources:
        is_file = isinstance(source, str | os.PathLike)
        if not (is_file and Path(str(source)).expanduser().with_name("run.json").exists()):
            name_hosts(flat_settings(source))


def with_overrides(overrides: Mapping[str, Any] | None, more: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's `overrides`, and `more` on top."""
    if not isinstance(overrides or {}, Mapping):
        raise InputError('overrides must be a mapping, such as {"eval.epsilon": 0}')
    return {**(overrides or {}), **more}


def as_pretraining(settings: Settings, method: str) -> Settings:
    """For a command that looks at one service alone, whatever the settings' own method."""
    plain = {"method_options": {}, "transfer": TransferSettings(), "bonus": BonusSettings()}
    return settings.model_copy(update={"method": method} | plain)


def values_of(settings: Settings, starts: tuple[str, ...]) -> dict[str, Any]:
    """Those whose dotted keys so start."""
    return {key: attrgetter(key)(settings) for key in FIELDS if key.startswith(starts)}


def changed_keys(settings: Settings, other: Settings) -> list[str]:
    changed = [key for key in FIELDS if attrgetter(key)(settings) != attrgetter(key)(other)]
    # Built-in backends run the same weights. A user's may answer otherwise, as with other options.
    if "llm.backend" in changed and ":" in settings.llm.backend + other.llm.backend:
        return list(dict.fromkeys([*changed, "llm.options"]))
    return changed


def _as_mapping(source: ConfigSource) -> Mapping[str, Any]:
    if isinstance(source, Settings):
        return source.model_dump()
    data = source
    if isinstance(source, str | os.PathLike):
        data = read_yaml(Path(source).expanduser())
    if not isinstance(data, Mapping | None):
        raise InputError(f"{source} must hold settings, as lines like `steps: 1000`")
    return upgrade_config(data) if data and is_whole_config(data) else data or {}


def _flatten(mapping: Mapping[str, Any], problems: list[str]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    entries = [(_normalise(key), value) for key, value in mapping.items()]
    for key, value in entries:  # sections add their entries to the list as it is read
        if (key in SECTIONS or f"{key}." in _OPTIONS) and isinstance(value, Mapping | None):
            entries += [(f"{key}.{_normalise(name)}", each) for name, each in (value or {}).items()]
        elif f"{key}." in _OPTIONS:
            problems.append(f"{key}: this is a section; set one of its keys, as {key}.NAME=VALUE")
        elif key in SECTIONS:
            example = next(name for name in FIELDS if name.startswith(f"{key}."))
            problems.append(f"{key}: this is a section; set one of its keys, such as {example}")
        elif key not in FIELDS and f"{key.rpartition('.')[0]}." not in _OPTIONS:
            problems.append(f"{key}: unknown setting{_suggestion(key)}")
        elif key in flat:
            problems.append(f"{key}: given twice")
        elif isinstance(value, bool) and key in FIELDS and FIELDS[key].annotation is not bool:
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


def _describe(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    message = complaint(error)
    if key not in FIELDS:  # a rule about several settings, which names them itself
        return message
    got = "" if key.endswith(".url") else f" (got {reprlib.repr(error['input'])})"  # may be secret
    return f"{key}: {message}{got}"
