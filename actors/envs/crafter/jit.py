"""How the engine is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba

Record: TypeAlias = Any
"""An element of a structured array. Compiled code reads its fields as attributes."""

F = TypeVar("F", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def rule(function: F) -> F:
    """Compiles a function that allocates nothing, so that it needs no reference counting."""
    return numba.njit(error_model="numpy", _nrt=False)(function)


def kernel(function: F) -> F:
    """Compiles a function that Python calls, and keeps the machine code on disk.

    Numba notices edits to a cached function's own file only. With a digest of the whole engine
    in its name, an edit to any rule that it calls recompiles it too.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return numba.njit(error_model="numpy", cache=True)(function)
