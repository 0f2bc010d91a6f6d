"""Finds what a built-in environment adds under `ellm.envs`, so that no other code names it."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from actors.envs.registry import ENVIRONMENT


def extension(env: str, name: str, default: Any = None) -> Any:
    """`name` is `module` or `module:attribute`, within that environment's folder."""
    module, _, attribute = f"ellm.envs.{env}.{name}".partition(":")
    found = env in ENVIRONMENT.built_in and find_spec(module) and import_module(module)
    return getattr(found, attribute, default) if attribute else found


def extensions(name: str) -> list[Any]:
    """Of every environment that has it."""
    return list(filter(None, (extension(env, name) for env in ENVIRONMENT.built_in)))


def yaml_files(folder: str) -> dict[str, Path]:
    """By name: those in every folder of `ellm` that is so called."""
    return dict(sorted((e.stem, e) for e in Path(__file__).parent.glob(f"**/{folder}/*.yaml")))
