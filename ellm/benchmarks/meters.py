"""Times workloads in alternating rounds, so that all meet the same machine; and weighs objects."""

import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

ROUNDS = 5

Workload = Iterator[float]
"""Works for a moment, and yields the number of steps that it took."""

_Name = TypeVar("_Name")
_Thing = TypeVar("_Thing")


def rates(
    workloads: Mapping[_Name, Workload],
    seconds: float,
    clock: Callable[[], float] = time.process_time,
) -> dict[_Name, float]:
    """Returns steps per second. The first moment of each, which compiles, is not timed."""
    steps, spent = dict.fromkeys(workloads, 0.0), dict.fromkeys(workloads, 0.0)
    for workload in workloads.values():
        next(workload)
    for _ in range(ROUNDS):
        for name, workload in workloads.items():
            start, elapsed = clock(), 0.0
            while elapsed < seconds / ROUNDS:
                steps[name] += next(workload)
                elapsed = clock() - start
            spent[name] += elapsed
    return {name: steps[name] / spent[name] for name in workloads}


def with_bytes(create: Callable[[], _Thing]) -> tuple[_Thing, int]:
    """Returns the thing, and the bytes of Python and NumPy that it holds."""
    tracemalloc.start()
    try:
        return create(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
