"""Moves envs to worker processes if they spend their steps waiting, as for a remote simulator."""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np
import psutil

from actors.envs.adapter import SingleEnvs
from actors.envs.batched import BatchedEnv
from actors.envs.groups import EnvGroup, LocalGroup
from actors.envs.random_play import random_play
from actors.envs.settings import ENVIRONMENT
from actors.envs.workers import WorkerGroup
from ellm_common.errors import UserCodeError, first_line

logger = logging.getLogger("ellm")

QUICK_SECONDS = 0.001
"""A step that takes less would spend too much of its time on the way to a worker."""
TRIAL_SECONDS, TRIAL_STEPS = 0.25, 4
BUSY_SHARE = 0.4
"""An env that computes for more of its time needs more cores, which `actors.count` gives it."""
MOST_BYTES, MOST_SHARE = 2**30, 1 / 8
"""The workers of one batch take at most so much memory, and such a share of what is free."""

_most_workers: dict[tuple[type, str], int] = {}
"""By an environment's class and settings, the outcome of its trial in this process."""


def single_envs(environment: Any, count: int, *, pays: bool) -> BatchedEnv:
    """Returns a batch of the envs of `Environment.make`, which overlap their steps if that pays."""
    key = type(environment), repr(environment.settings)
    if count > 1 and key not in _most_workers:
        with _global_draws_undone():
            _most_workers[key] = _room_for_workers(environment) if _waits(environment) else 1
    group: EnvGroup | None = None
    if (workers := min(count, _most_workers.get(key, 1))) > 1:
        with _or_taking_turns():
            group = WorkerGroup(environment.settings, count, workers)
    return SingleEnvs(environment, group or LocalGroup(environment, count), count, pays=pays)


def _waits(environment: Any) -> bool:
    """Tells, from some random steps, whether an env is slow and mostly idle."""
    with closing(SingleEnvs(environment, LocalGroup(environment, 1), 1, pays=False)) as envs:
        play = random_play(envs)
        ends = [time.monotonic() for _ in islice(play, TRIAL_STEPS)]
        if np.diff(ends).min() < QUICK_SECONDS:
            return False
        computed, start = _cpu_seconds(), time.monotonic()
        while (seconds := time.monotonic() - start) < TRIAL_SECONDS:
            next(play)
        return _cpu_seconds() - computed < BUSY_SHARE * seconds


def _cpu_seconds() -> float:
    """Returns the CPU time of this thread, and of any simulators that the process has started."""
    seconds = time.thread_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def _room_for_workers(environment: Any) -> int:
    """Returns how many workers fit in memory, or 1 if the envs turn out to need one process."""
    with _or_taking_turns():
        if type(environment) is not ENVIRONMENT.load(environment.settings.name):
            raise UserCodeError("a worker can make only the envs of the class in env.name")
        with closing(WorkerGroup(environment.settings, 3, 2)) as group:
            _check_not_numbered(*group.attributes())
        group = WorkerGroup(environment.settings, 1, 1)
        with closing(SingleEnvs(environment, group, 1, pays=False)) as envs:
            list(islice(random_play(envs, envs.captions_for_llm), TRIAL_STEPS))
            room = min(MOST_BYTES, MOST_SHARE * psutil.virtual_memory().available)
            return int(room // group.bytes_each)
    return 1


def _check_not_numbered(together: list[dict[str, Any]], apart: list[dict[str, Any]]) -> None:
    """Refuses envs that a counter tells apart, since it would start anew in every worker."""
    (first, second), [elsewhere] = together, apart
    for name, value in first.items():
        if value == elsewhere.get(name) != second.get(name):
            raise UserCodeError(f"each would have the same `{name}`")


@contextmanager
def _or_taking_turns() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = first_line(error) or type(error).__name__
        logger.warning("The envs take turns, since they fail in processes of their own: %s", cause)


@contextmanager
def _global_draws_undone() -> Iterator[None]:
    """Keeps a run repeatable, if its envs draw from the global generators in a timed trial."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
