"""Every setting by its dotted key: its roles, the part that it belongs to, and its value."""

from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ellm.config.settings import Settings
from ellm.extensions import extension
from ellm_common.parts import PartKind, PartSection
from ellm_common.settings import OnlyWith, Role


class Setting(NamedTuple):
    field: FieldInfo
    notes: list[Any]
    """Its annotations, and those of its section."""
    owner: tuple[PartKind, str] | None = None
    """The kind and the name of the built-in part whose option it is."""


class Carried(dict[str, Any]):
    """Values that nobody typed for this run, so those that do not apply to it are no mistake."""


def _settings(
    model: type[BaseModel], prefix: str, notes: list[Any]
) -> Iterator[tuple[str, Setting]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _settings(type(field.default), f"{name}.", field.metadata)
        else:
            yield prefix + name, Setting(field, notes + field.metadata)
    if issubclass(model, PartSection):
        for part in model.kind.built_in_options:
            for name, field in model.kind.options_of_built_in(part).model_fields.items():
                yield prefix + name, Setting(field, notes + field.metadata, (model.kind, part))


_DECLARED = list(_settings(Settings, "", []))
SETTINGS = dict(_DECLARED)
FIELDS = {key: each.field for key, each in SETTINGS.items()}
SECTIONS = {key.partition(".")[0] for key in FIELDS if "." in key}
PARTS = [each for field in FIELDS.values() for each in field.metadata if isinstance(each, PartKind)]
"""The settings that name a plug-in."""


def keys_with(*roles: Role) -> tuple[str, ...]:
    """Returns the keys of the settings that have any of these roles."""
    return tuple(key for key, each in SETTINGS.items() if any(e in each.notes for e in roles))


PLACEMENT = keys_with(Role.PLACEMENT)


def owners(key: str) -> list[tuple[PartKind, str]]:
    """Returns the built-in parts that have this option. A general setting has none."""
    return [each.owner for name, each in _DECLARED if name == key and each.owner]


def value_of(settings: Settings, key: str) -> Any:
    """Returns a setting's value, or its default if it is an option of a part that is not in use."""
    section, _, name = key.rpartition(".")
    return getattr(getattr(settings, section) if section else settings, name, FIELDS[key].default)


def values_of(settings: Settings, keys: Collection[str]) -> Carried:
    """Returns the values of these settings, to be carried over to others."""
    return Carried({key: value_of(settings, key) for key in keys})


def changed_keys(settings: Settings, other: Settings) -> list[str]:
    """Returns the keys whose values differ."""
    changed = [key for key in FIELDS if value_of(settings, key) != value_of(other, key)]
    # Built-in backends run the same weights. A user's may answer otherwise, as with other options.
    if "llm.backend" in changed and ":" in settings.llm.backend + other.llm.backend:
        return list(dict.fromkeys([*changed, "llm.options"]))
    return changed


def why_unused(settings: Settings, key: str) -> str | None:
    """Says why a setting has no effect in this run, or returns None if it may have one."""
    if key not in SETTINGS:  # an option of a user's part, which checks its own
        return None
    parts = owners(key)
    if parts:
        setting, names = parts[0][0].setting, [name for _, name in parts]
        if attrgetter(setting)(settings) not in names:
            return f"is for {setting}={' or '.join(names)}, not {attrgetter(setting)(settings)}"
    if value_of(settings, key) == FIELDS[key].default:
        return None
    if key in extension(settings.env.name, "settings:UNUSED", ()):
        return f"does not apply to env.name={settings.env.name}"
    for note in SETTINGS[key].notes:
        if isinstance(note, OnlyWith) and not note.holds(settings):
            return f"applies only with {note.condition}"
    return None
