"""Finds what a built-in game adds from its folder, so that no other code names it.

A game may have the modules `settings`, `cli`, `report`, `bench` and `labels`, and the folders
`presets` and `studies`.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from actors.envs.settings import ENVIRONMENT


def extension(env: str, name: str, default: Any = None) -> Any:
    """Returns a `module` or a `module:attribute` of a game's folder, or else the default."""
    module, _, attribute = f"ellm.envs.{env}.{name}".partition(":")
    found = env in ENVIRONMENT.built_in and find_spec(module) and import_module(module)
    return getattr(found, attribute, default) if attribute else found


def extensions(name: str) -> list[Any]:
    """Returns that `extension` of every game that has it."""
    return list(filter(None, (extension(env, name) for env in ENVIRONMENT.built_in)))


def yaml_files(folder: str) -> dict[str, Path]:
    """Returns the YAML files in every folder of that name, each under its own name."""
    return dict(sorted((e.stem, e) for e in Path(__file__).parent.glob(f"**/{folder}/*.yaml")))
