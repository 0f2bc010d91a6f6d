"""Times workloads in alternating rounds, so all meet the same load, and measures memory."""

import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

ROUNDS = 5

Workload = Iterator[float]
"""An iterator that does a short burst of work, and yields the number of steps taken."""

_Name = TypeVar("_Name")
_Thing = TypeVar("_Thing")


def rates(
    workloads: Mapping[_Name, Workload],
    seconds: float,
    clock: Callable[[], float] = time.process_time,
) -> dict[_Name, float]:
    """Returns each workload's steps per second. Its first burst, which compiles, is not timed."""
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
    """Calls `create`, and returns its result with the bytes that Python and NumPy hold for it."""
    tracemalloc.start()
    try:
        return create(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
