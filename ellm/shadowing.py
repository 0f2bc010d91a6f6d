"""Notices a user's module that has the name of one of our packages."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from ellm_common.errors import InputError

PACKAGES = {
    "ellm": "shadowing.py",
    "learner": "rllib/runner.py",
    "actors": "goal_loop.py",
    "llm_service": "strategies/factored.py",
    "reward_service": "tables.py",
    "ellm_common": "parts.py",
}
"""A file that identifies each package. Its location cannot, since Ray moves each one."""


def check_imports() -> None:
    """Raises if a user's module hides one of ours. On the command line, it exits with code 2."""
    for name in PACKAGES:
        problem = _problem(name, find_spec(name))
        if problem:
            if Path(*sys.argv[:1]).name not in ("-m", "ellm"):
                raise ImportError(problem)
            print(f"error: {problem}", file=sys.stderr)
            sys.exit(2)


def check_working_folder() -> None:
    """Refuses a working folder that would hide one of our packages from Ray's workers."""
    for name in PACKAGES:
        problem = _problem(name, PathFinder.find_spec(name, [os.getcwd()]))
        if problem:
            raise InputError(problem)


def _problem(name: str, spec: ModuleSpec | None) -> str | None:
    if spec is None or spec.origin is None:  # a folder without `__init__.py` hides nothing
        return None
    folders = list(spec.submodule_search_locations or [])
    if any(Path(folder, PACKAGES[name]).exists() for folder in folders):
        return None
    return (
        f"{folders[0] if folders else spec.origin} hides ellm-rl's own package `{name}`; rename "
        "it, or start from another folder"
    )
