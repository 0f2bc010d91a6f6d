"""Imports what a setting names as `module:name`."""

import os
import pkgutil
import sys
from typing import Any


class UserCodeError(RuntimeError):
    """Something is wrong with an environment or a filter that a setting names."""


def import_name(name: str) -> Any:
    """From an installed module, or else one in the working folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise UserCodeError(f"cannot import {name}: {type(error).__name__}: {error}") from error
