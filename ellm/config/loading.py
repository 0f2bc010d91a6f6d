"""Resolves settings from a preset, a file and overrides, and reports every mistake at once."""

import difflib
import os
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from ellm.config.fields import FIELDS, PARTS, SECTIONS, Carried, owners, why_unused
from ellm.config.settings import Settings, TransferSettings
from ellm.extensions import yaml_files
from ellm_common.errors import InputError, UserCodeError
from ellm_common.files import read_yaml
from ellm_common.migrations import FIXED_SETTINGS, is_whole_config, upgrade_config
from ellm_common.secrets import name_hosts
from ellm_common.settings import complaint, plain_name, read_number
from learner.settings import BonusSettings
from llm_service.settings import STRATEGY
from llm_service.strategies.templates import load_templates

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Settings | None

PRESETS = yaml_files("presets")
FOUND_FROM = {"reward.encoder": "reward.revision", "llm.url": "llm.scoring"}
"""A run stores what it has found out about a model, which does not hold for another."""
_OPTIONS = tuple(kind.options for kind in PARTS)
_OWNERS = {key: owners(key) for key in FIELDS if owners(key)}


class _Layers(NamedTuple):
    """What the preset, the config and the overrides come to, by dotted key."""

    values: dict[str, Any]
    typed: set[str]
    """The keys that the user chose for this very run, which must have an effect on it."""


def merge_settings(
    config: ConfigSource = None,
    *,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    imports_strategy: bool = False,
) -> Settings:
    """Lays `config` and `overrides` over the preset, and checks the result.

    It imports no code of a user's, unless it `imports_strategy` for that strategy's defaults.
    """
    problems: list[str] = []
    if preset not in PRESETS:
        problems.append(f"preset: there is no {preset!r}; choose from {', '.join(PRESETS)}")
    layers = _Layers({}, set())
    for source in (Carried(_as_mapping(PRESETS.get(preset))), config, overrides):
        _add_layer(layers, _as_mapping(source), problems)
    values = _defaults_of_parts(layers.values, imports_strategy) | layers.values
    problems += _check_templates(values)
    try:
        settings = Settings.model_validate(_nested(values))
    except ValidationError as error:
        problems += map(_describe, error.errors())
    else:
        reasons = {key: why_unused(settings, key) for key in sorted(layers.typed)}
        problems += [f"{key}: {reason}" for key, reason in reasons.items() if reason]
    if problems:
        raise InputError("\n".join(problems))
    return settings


def _add_layer(layers: _Layers, layer: Mapping[str, Any], problems: list[str]) -> None:
    values, new = layers.values, _flatten(layer, problems)
    for kind in PARTS:  # options do not pass from one part to another
        old = values.get(kind.setting)
        if old and new.get(kind.setting, old) != old:
            for key in [key for key in values if key.startswith(f"{kind.options}.")]:
                del values[key]
            layers.typed.difference_update(e for e in _OWNERS if _OWNERS[e][0][0] is kind)
    for source, found in FOUND_FROM.items():
        if source in values and new.get(source, values[source]) != values[source]:
            values.pop(found, None)
    if not isinstance(layer, Carried):
        layers.typed.update(key for key in new if key not in values or values[key] != new[key])
    values.update(new)


def _part_name(values: Mapping[str, Any], setting: str) -> str:
    return str(values.get(setting, FIELDS[setting].default)).strip()


def _defaults_of_parts(values: Mapping[str, Any], imports_strategy: bool) -> dict[str, Any]:
    """Returns what the method and the strategy have in place of the defaults."""
    defaults: dict[str, Any] = {}
    if plain_name(_part_name(values, "method")) == "game":
        defaults["reward.game_weight"] = 1
    if plain_name(_part_name(values, "method")) == "shuffled":
        defaults[STRATEGY.setting] = "discover"
    strategy = _part_name(defaults | dict(values), STRATEGY.setting)
    if plain_name(strategy) in STRATEGY.built_in:
        defaults |= STRATEGY.load(plain_name(strategy)).default_settings(defaults | dict(values))
    elif imports_strategy and ":" in strategy:
        with suppress(UserCodeError):  # one that cannot be loaded is reported with the other parts
            defaults |= flat_settings(STRATEGY.load(strategy).default_settings(values))
    return defaults


def _check_templates(values: Mapping[str, Any]) -> list[str]:
    """A user's strategy may have prompts of its own, so its folder is checked when it is loaded."""
    folder = values.get("goals.templates")
    if isinstance(folder, str | os.PathLike) and ":" not in _part_name(values, STRATEGY.setting):
        try:
            load_templates(os.fspath(folder).strip())
        except InputError as error:
            return [f"goals.templates: {error}"]
    return []


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Sorts the values into their sections, without the options of parts that are not in use."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        in_use = (plain_name(_part_name(values, k.setting)) == e for k, e in _OWNERS.get(key, ()))
        if key in _OWNERS and not any(in_use):
            continue
        *sections, name = key.split(".")
        inner = nested
        for section in sections:
            inner = inner.setdefault(section, {})
        inner[name] = value
    return nested


def flat_settings(source: ConfigSource) -> dict[str, Any]:
    """Returns what a file or a mapping sets, by dotted key. The values are not checked."""
    problems: list[str] = []
    values = _flatten(_as_mapping(source), problems)
    if problems:
        raise InputError("\n".join(problems))
    return values


def is_from_a_run(source: ConfigSource) -> bool:
    """Tells whether these are the settings that a run stored, wherever they have been copied."""
    if isinstance(source, Settings):
        return is_whole_config(source.model_dump(exclude_unset=True))
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.with_name("run.json").exists():
            return True
        if path.suffix in (".yaml", ".yml"):  # `ellm config` prints whole ones for users to edit
            return False
        source = read_yaml(path)
    return isinstance(source, Mapping) and is_whole_config(source)


def name_typed_hosts(*sources: ConfigSource) -> None:
    """Allows the user's secrets for the hosts in these sources, unless one is a run's config."""
    for source in sources:
        if not is_from_a_run(source):
            name_hosts(flat_settings(source))


def with_overrides(overrides: Mapping[str, Any] | None, more: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a caller's `overrides`, with `more` on top."""
    if not isinstance(overrides or {}, Mapping):
        raise InputError('overrides must be a mapping, such as {"eval.epsilon": 0}')
    merged = {**(overrides or {}), **more}
    return Carried(merged) if isinstance(overrides, Carried) else merged


def as_pretraining(settings: Settings, method: str) -> Settings:
    """Returns the settings with a plain method, for a command that looks at one service alone."""
    plain = {"method_options": {}, "transfer": TransferSettings(), "bonus": BonusSettings()}
    return settings.model_copy(update={"method": method} | plain)


def _as_mapping(source: ConfigSource) -> Mapping[str, Any]:
    if isinstance(source, Settings):
        return Carried(source.model_dump())
    data = source
    if isinstance(source, str | os.PathLike):
        data = read_yaml(Path(source).expanduser())
    if not isinstance(data, Mapping | None):
        raise InputError(f"{source} must hold settings, as lines like `steps: 1000`")
    if data is None:
        return {}
    return Carried(upgrade_config(data)) if is_whole_config(data) else data


def _flatten(mapping: Mapping[str, Any], problems: list[str]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    entries = [(_normalise(key), value) for key, value in mapping.items()]
    for key, value in entries:  # sections add their entries to the list as it is read
        if (key in SECTIONS or key in _OPTIONS) and isinstance(value, Mapping | None):
            entries += [(f"{key}.{_normalise(name)}", each) for name, each in (value or {}).items()]
        elif key in _OPTIONS:
            problems.append(f"{key}: this is a section; set one of its keys, as {key}.NAME=VALUE")
        elif key in SECTIONS:
            example = next(name for name in FIELDS if name.startswith(f"{key}."))
            problems.append(f"{key}: this is a section; set one of its keys, such as {example}")
        elif key in FIXED_SETTINGS:
            if read_number(str(value)) != FIXED_SETTINGS[key]:
                problems.append(
                    f"{key}: is no longer a setting, and is always {FIXED_SETTINGS[key]:g}"
                )
        elif key not in FIELDS and key.rpartition(".")[0] not in _OPTIONS:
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
