"""Plug-ins: how a setting names a class, and how that class gets settings of its own."""

import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from typing import Annotated, Any

from pydantic import AfterValidator
from pydantic_core import core_schema

from ellm_common.errors import UserCodeError
from ellm_common.settings import Options, plain_name, validated

NAME = re.compile(r"\w[\w.]*:\w[\w.]*")
"""`module:name`."""

DEFINED: dict[str, type] = {}
"""By name, the classes that no other process could import, such as those of a script."""


def define(part: type) -> str:
    """The name by which a setting finds the class."""
    name = f"{part.__module__}:{part.__qualname__}"
    if part.__module__ == "__main__" or not NAME.fullmatch(name):
        DEFINED[name := f"{part.__module__}:{part.__name__}"] = part
    return name


class Definitions:
    """Takes classes of `DEFINED` along to the process that it is sent to."""

    def __init__(self, classes: Mapping[str, type] | None = None) -> None:
        self._classes = dict(classes or {})
        DEFINED.update(self._classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Definitions, (self._classes,)


class Part:
    """A class that a setting can name. A nested `class Options(ellm.Options)` gives it settings."""

    @cached_property
    def options(self) -> Any:
        """Its own settings. They are there from the first line of `__init__`."""
        return _options_class(type(self))()


class _Hashable(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


OptionValues = Annotated[dict[str, Any], AfterValidator(_Hashable)]
"""What the settings give to a part's `Options`."""
NO_OPTIONS = _Hashable()


@dataclass(frozen=True, eq=False)
class PartKind:
    """A setting that names a part. As an annotation, it checks the name without importing it."""

    setting: str
    options: str
    """The setting that holds the part's options."""
    base: str
    """The interface, as `module:Class`."""
    built_in: Mapping[str, Any]
    """By name: the class, its `module:Class`, or None for a name that stands for no class."""
    entry_points: str | None = None

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_after_validator_function(self._spell, handler(source))

    def load(self, name: str) -> Any:
        found = name if ":" in name else self.built_in.get(name) or self._entry_point(name)
        found, base = (
            import_name(found) if isinstance(found, str) else found,
            import_name(self.base),
        )
        if not (inspect.isclass(found) and issubclass(found, base)):
            raise UserCodeError(f"{name} is not a subclass of ellm.{base.__name__}")
        # An environment is free to use that name for something else.
        if hasattr(found, "Options") and _options_class(found) is Options and not self.entry_points:
            raise UserCodeError(f"{name}.Options must be a subclass of ellm.Options")
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise UserCodeError(f"{name} lacks {', '.join(lacking)}")
        return found

    def read_options(self, name: str, values: Mapping[str, Any]) -> Options:
        return validated(_options_class(self.load(name)), values, self.options)

    def create(self, name: str, values: Mapping[str, Any], *arguments: Any) -> Any:
        part = object.__new__(self.load(name))
        if type(options := self.read_options(name, values)) is not Options:
            vars(part)["options"] = options
        part.__init__(*arguments)
        return part

    def _spell(self, name: str | None) -> str | None:
        if name is not None and plain_name(name) in self.built_in:
            return plain_name(name)
        if name is None or self.entry_points or NAME.fullmatch(name):
            return name
        raise ValueError(f"should be {', '.join(map(repr, self.built_in))} or module:Class")

    def _entry_point(self, name: str) -> str:
        installed = {each.name: each.value for each in entry_points(group=self.entry_points or "")}
        if name not in installed:
            known = ", ".join([*self.built_in, *sorted(installed)])
            raise UserCodeError(f"there is no {name!r}; choose from {known}, or give module:Class")
        return installed[name]


def _options_class(part: type) -> type[Options]:
    own = getattr(part, "Options", None)
    return own if inspect.isclass(own) and issubclass(own, Options) else Options


def import_name(name: str) -> Any:
    """From an installed module, or else one in the working folder."""
    if name in DEFINED:
        return DEFINED[name]
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if name.startswith("__main__:"):
            cause = "it was defined in a script or a notebook; use the run from Python, with `env=`"
        raise UserCodeError(f"cannot import {name}: {cause}") from error
