"""Makes a Gymnasium env from its id."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from actors.envs.families import FAMILIES, family_name, load_family
from ellm_common.errors import UserCodeError
from ellm_common.parts import DEFINED, import_name


def find_env(name: str) -> EnvSpec:
    """Returns the spec of an id, which may start with the module that registers it."""
    module, _, env_id = name.rpartition(":")
    if module:
        import_name(module)
    with suppress(gymnasium.error.Error):
        return _registered(env_id)
    if name in DEFINED:  # as the process that started the run has found it
        return DEFINED[name]
    _import_known_packages()
    try:
        return _registered(env_id)
    except gymnasium.error.Error as error:
        raise UserCodeError(
            f"Gymnasium has no {env_id!r}: {error} If a package registers it, install that, and "
            f"write PACKAGE:{env_id}"
        ) from None


def make_env(name: str, arguments: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """Makes an env that renders pictures if it can, as its family has it."""
    spec = find_env(name)
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    if "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ()):
        arguments = {"render_mode": "rgb_array"} | arguments
    kinds = getattr(creator, "__mro__", [creator])
    family = family_name(getattr(each, "__module__", "").partition(".")[0] for each in kinds)
    return load_family(family).make(spec, disable_env_checker=True, **arguments)


def _registered(env_id: str) -> EnvSpec:
    namespace, name, version = parse_env_id(env_id)
    version = find_highest_version(namespace, name) if version is None else version
    return gymnasium.spec(get_env_id(namespace, name, version))


@cache
def _import_known_packages() -> None:
    """Imports the installed families, and the packages that say that they have Gymnasium envs."""
    for package in filter(find_spec, FAMILIES):
        import_module(package)
    installed = entry_points()
    for group in (each for each in installed.groups if each.startswith("gymnasium.envs")):
        for each in installed.select(group=group):
            with suppress(ImportError):  # one that is broken must not hide the others
                import_module(each.module)
