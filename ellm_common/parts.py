"""Plug-ins: how a setting names a class, and how that class gets settings of its own."""

import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import entry_points
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, model_validator
from pydantic_core import core_schema

from ellm_common.errors import UserCodeError
from ellm_common.settings import Options, plain_name, validated

NAME = re.compile(r"\w[\w.]*:\w[\w.]*")
"""The form of an importable name, `module:name`."""

DEFINED: dict[str, Any] = {}
"""By name, what no other process could import: a script's classes, or an id that it registers."""


def define(part: type) -> str:
    """Returns the name by which a setting finds the class, and makes sure that it will."""
    name = f"{part.__module__}:{part.__qualname__}"
    if part.__module__ == "__main__" or not NAME.fullmatch(name):
        name = f"{part.__module__}:{part.__name__}"
        DEFINED[name] = part
    return name


class Definitions:
    """Carries classes of `DEFINED` to another process, and registers them when unpickled."""

    def __init__(self, classes: Mapping[str, Any] | None = None) -> None:
        self._classes = dict(classes or {})
        DEFINED.update(self._classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Definitions, (self._classes,)


class Part:
    """A class that a setting can name. A nested `class Options(ellm.Options)` gives it settings."""

    @cached_property
    def options(self) -> Any:
        """The part's own settings, which can be read from the first line of `__init__`."""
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
    built_in_options: Mapping[str, str] = field(default_factory=dict)
    """For each built-in part that has `Options`, their `module:Class`. It must load quickly."""
    entry_points: str | None = None
    """The group of entry points in which packages register such parts by name."""
    reserves_options: bool = True
    """Whether a nested class called `Options` must be the part's settings."""
    others: str = "module:Class"
    """How else a part can be named, for an error message."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_after_validator_function(self._spell, handler(source))

    def load(self, name: str) -> Any:
        """Imports the class that a name stands for, and checks that it is such a part."""
        found = name if ":" in name else self.built_in.get(name) or self._entry_point(name)
        part = import_name(found) if isinstance(found, str) else found
        base = import_name(self.base)
        if not (inspect.isclass(part) and issubclass(part, base)):
            raise UserCodeError(f"{name} is not a subclass of ellm.{base.__name__}")
        if self.reserves_options and hasattr(part, "Options") and _options_class(part) is Options:
            raise UserCodeError(f"{name}.Options must be a subclass of ellm.Options")
        lacking = sorted(getattr(part, "__abstractmethods__", ()))
        if lacking:
            raise UserCodeError(f"{name} lacks {', '.join(lacking)}")
        return part

    def options_of_built_in(self, name: str) -> type[Options]:
        """Returns a built-in part's `Options`, without importing the part. Others have none."""
        found = self.built_in_options.get(name)
        return pkgutil.resolve_name(found) if found else Options

    def read_options(self, name: str, values: Mapping[str, Any]) -> Options:
        return validated(_options_class(self.load(name)), values, self.options)

    def create(self, name: str, values: Mapping[str, Any], *arguments: Any) -> Any:
        """Makes a part, which has its options before its `__init__` starts."""
        part = object.__new__(self.load(name))
        options = self.read_options(name, values)
        if type(options) is not Options:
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
            raise UserCodeError(f"there is no {name!r}; choose from {known}, or give {self.others}")
        return installed[name]


class PartSection(Options):
    """A section of the settings that names a part.

    A built-in part's options sit in the section itself, as `env.rules` does. Those of any other
    part are under `options`, and are checked once its code has been imported.
    """

    model_config = ConfigDict(extra="allow")
    kind: ClassVar[PartKind]

    @model_validator(mode="after")
    def _read_built_in_options(self) -> Self:
        name = getattr(self, self.kind.setting.rpartition(".")[2])
        assert self.model_extra is not None
        self.model_extra.update(self.kind.options_of_built_in(name)(**self.model_extra))
        return self

    @property
    def part_options(self) -> dict[str, Any]:
        """The values for the part's `Options`, whether it is built in or not."""
        return {**vars(self)["options"], **(self.model_extra or {})}


def _options_class(part: type) -> type[Options]:
    own = getattr(part, "Options", None)
    return own if inspect.isclass(own) and issubclass(own, Options) else Options


def import_name(name: str) -> Any:
    """Imports `module:name` from an installed module, or else from one in the working folder."""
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
