"""How the simulators are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba

Record: TypeAlias = Any
"""An element of a structured array. Compiled code reads its fields as attributes."""

F = TypeVar("F", bound=Callable[..., Any])


def rule(function: F) -> F:
    """Compiles a function that allocates nothing, so that it needs no reference counting."""
    return numba.njit(error_model="numpy", _nrt=False)(function)


def kernel(function: F) -> F:
    """Compiles a function that Python calls, and keeps the machine code on disk.

    Numba notices edits to a cached function's own file only. With a digest of its whole package
    in its name, an edit to any rule that it calls recompiles it too.
    """
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent)}"
    return numba.njit(error_model="numpy", cache=True)(function)


@cache
def _digest(package: Path) -> str:
    sources = [Path(__file__), *sorted(package.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
