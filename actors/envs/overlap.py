"""Moves envs to worker processes if they spend their steps waiting, as for a remote simulator."""

import logging
import time
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import psutil

from actors.envs.adapter import SingleEnvs
from actors.envs.batched import BatchedEnv
from actors.envs.groups import EnvGroup, LocalGroup
from actors.envs.random_play import random_play
from actors.envs.workers import WorkerGroup
from ellm_common.errors import first_line

logger = logging.getLogger("ellm")

QUICK_SECONDS = 0.001
"""A step that takes less would spend too much of its time on the way to a worker."""
TRIAL_SECONDS, TRIAL_STEPS = 0.25, 4
BUSY_SHARE = 0.4
"""An env that computes for more of its time needs more cores, which `actors.count` gives it."""
MOST_BYTES, MOST_SHARE = 2**30, 1 / 8
"""The workers of one batch take at most so much memory, and such a share of what is free."""


def single_envs(environment: Any, count: int, *, pays: bool) -> BatchedEnv:
    """Returns a batch of the envs of `Environment.make`, which overlap their steps if that pays."""
    group = _in_workers(environment, count) if count > 1 and _waits(environment) else None
    return SingleEnvs(environment, group or LocalGroup(environment, count), count, pays=pays)


def _waits(environment: Any) -> bool:
    """Tells, from some random steps, whether an env is slow and mostly idle."""
    with closing(SingleEnvs(environment, LocalGroup(environment, 1), 1, pays=False)) as envs:
        play = random_play(envs)
        start = time.monotonic()
        list(islice(play, 1))  # the reset, and whatever the first step loads
        if time.monotonic() - start < QUICK_SECONDS:
            return False
        computed, start = _cpu_seconds(), time.monotonic()
        for steps, _ in enumerate(play, 1):
            seconds = time.monotonic() - start
            if seconds < steps * QUICK_SECONDS:
                return False
            if seconds > TRIAL_SECONDS:
                break
        return _cpu_seconds() - computed < BUSY_SHARE * seconds


def _cpu_seconds() -> float:
    """Returns the CPU time of this thread, and of any simulators that the process has started."""
    seconds = time.thread_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def _in_workers(environment: Any, count: int) -> EnvGroup | None:
    """Returns the envs in as many workers as fit, or None if a trial shows that they cannot."""
    try:
        group = WorkerGroup(environment.settings, 1, 1)
        with closing(SingleEnvs(environment, group, 1, pays=False)) as envs:
            list(islice(random_play(envs, envs.captions_for_llm), TRIAL_STEPS))
            room = min(MOST_BYTES, MOST_SHARE * psutil.virtual_memory().available)
            workers = min(count, int(room // group.bytes_each))
        return WorkerGroup(environment.settings, count, workers) if workers > 1 else None
    except Exception as error:
        cause = first_line(error) or type(error).__name__
        logger.warning("The envs take turns, since they fail in processes of their own: %s", cause)
        return None
