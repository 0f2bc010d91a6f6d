"""Packages of Gymnasium envs that need more than their named fields, such as MiniGrid."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from actors.envs.settings import shipped
from actors.envs.states import State

FAMILIES = shipped("ellm.families")
"""Each family's class, by the name of the package that has its envs."""


class Family:
    """What one package's envs need. It must be importable without that package."""

    defaults: Mapping[str, Any] = MappingProxyType({})
    """Its own default settings."""

    def make(self, spec: EnvSpec, **arguments: Any) -> gymnasium.Env[Any, Any]:
        """Makes an env as the learner should have it, for a run from its id."""
        return gymnasium.make(spec, **arguments)

    def learner_inputs(self, space: Any) -> tuple[Any, Callable[[Any], Any]] | None:
        """Returns the learner's space and a converter into it, if the general ones do not suit."""
        return None

    def can_caption(self, space: Any) -> bool:
        """Tells whether it has captioners for these observations."""
        return False

    def caption_state(self, state: State) -> str:
        raise NotImplementedError

    def caption_transition(self, before: State, action: Any, after: State) -> str:
        raise NotImplementedError


@cache
def load_family(name: str) -> Family:
    return pkgutil.resolve_name(FAMILIES[name])() if name in FAMILIES else Family()


def family_name(packages: Iterable[str]) -> str:
    """Returns the first of the packages that has a family, or ""."""
    return next((each for each in packages if each in FAMILIES), "")


def captioning_family(packages: Iterable[str], space: Any) -> str | None:
    name = family_name(packages)
    return name if load_family(name).can_caption(space) else None


def packages_of(*things: Any) -> list[str]:
    """Returns the top-level modules of some envs' and spaces' classes, and of all inside them."""
    kinds = (kind for thing in things for part in _parts(thing) for kind in type(part).__mro__)
    return list(dict.fromkeys(kind.__module__.partition(".")[0] for kind in kinds))


def _parts(thing: Any) -> Iterator[Any]:
    yield thing
    own = vars(thing) if hasattr(thing, "__dict__") else {}
    spaces = own.get("spaces", ())
    inner = [*(spaces.values() if isinstance(spaces, dict) else spaces)]
    if not isinstance(thing, gymnasium.Space):
        batch = own.get("envs")
        inner = [own.get("env"), own.get("venv"), *(batch[:1] if isinstance(batch, list) else ())]
    for each in inner:
        if each is not None and each is not thing:
            yield from _parts(each)
