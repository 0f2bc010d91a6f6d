"""Separate Gymnasium envs in worker processes, where they all step at once.

Gymnasium's `AsyncVectorEnv` runs the workers. Its own `step` would move every env and merge their
`info`, so each worker holds a `LocalGroup` instead, and is reached through `call`.
"""

import multiprocessing
import os
import pickle
import random
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
import psutil
from gymnasium.vector import AsyncVectorEnv

from actors.envs.groups import LocalGroup, Traits
from actors.envs.normalisers import pooled_statistics
from actors.envs.settings import ENVIRONMENT
from ellm_common.errors import UserCodeError, located
from ellm_common.parts import DEFINED, Definitions

CLOSING_SECONDS = 30


class WorkerGroup:
    """Deals `count` envs out to `workers` processes, each with an `Environment` of its own."""

    def __init__(self, settings: Any, count: int, workers: int) -> None:
        own = {name: DEFINED[name] for name in (settings.name,) if name in DEFINED}
        recipe = cloudpickle.dumps((Definitions(own), settings))
        seed = int(np.random.randint(2**31))
        self._pool = _start(workers)
        try:
            self._pool.set_attr("number", list(range(workers)))
            self._call("settle", dict(os.environ), seed)
            self.traits: Traits = self._call("make", recipe, count, workers)[0]
        except BaseException:
            self.close()
            raise
        self._has_statistics = True

    @property
    def bytes_each(self) -> int:
        """The memory that one worker shares with no other process."""
        return psutil.Process(self._pool.processes[0].pid).memory_full_info().uss

    def attributes(self) -> tuple[list[dict[str, Any]], ...]:
        """Returns each worker's `LocalGroup.attributes`."""
        return self._call("attributes")

    def reset(self, seeds: Mapping[int, int]) -> Iterator[Any]:
        return self._each("reset", seeds)

    def step(self, actions: Mapping[int, Any]) -> Iterator[Any]:
        return self._each("step", actions)

    def render(self, index: int) -> Any:
        return self._call("picture", index)[index % self._pool.num_envs]

    def statistics(self) -> Any:
        parts: Any = self._call("statistics") if self._has_statistics else [None]
        self._has_statistics = parts[0] is not None
        return parts[0] and pooled_statistics(parts)

    def restore(self, statistics: Any, *, frozen: bool) -> None:
        self._call("restore", statistics, frozen)

    def close(self) -> None:
        """Ends the workers by a signal, since one may have died or be in the middle of a call."""
        self._pool.closed = True
        for process in self._pool.processes:
            process.terminate()
        deadline = time.monotonic() + CLOSING_SECONDS
        for process, pipe in zip(self._pool.processes, self._pool.parent_pipes, strict=True):
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            pipe.close()

    def _each(self, method: str, arguments: Mapping[int, Any]) -> Iterator[Any]:
        parts = self._call("each", method, arguments) if arguments else []
        results = {index: result for part in parts for index, result in part.items()}
        return (pickle.loads(results[index]) for index in arguments)

    def _call(self, method: str, *arguments: Any) -> tuple[Any, ...]:
        try:
            answers = self._pool.call("answer", method, *arguments)
        except (EOFError, OSError):
            raise UserCodeError("the process of an env has crashed, or was killed") from None
        for each in answers:
            if isinstance(each, UserCodeError):
                raise each
        return answers


class _Worker(gymnasium.Env[int, int]):
    """What a worker process holds. Its envs are those whose index leaves its `number` over."""

    observation_space: Any = gymnasium.spaces.Discrete(1)
    action_space: Any = observation_space
    metadata: dict[str, Any] = {}  # noqa: RUF012 (Gymnasium writes to it)
    number = 0

    def answer(self, method: str, *arguments: Any) -> Any:
        """Returns any error, since raising it would end the worker and lose its place."""
        try:
            return getattr(self, f"_{method}")(*arguments)
        except UserCodeError as error:
            return error
        except Exception as error:
            return UserCodeError(located(error))

    def close(self) -> None:
        if hasattr(self, "_envs"):
            self._envs.close()

    def _settle(self, variables: dict[str, str], seed: int) -> None:
        os.setsid()  # Ctrl-C is for the run, which then ends its envs
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # on its way out, it closes them
        multiprocessing.current_process().daemon = False  # or an env could start no process
        os.environ.update(variables)
        random.seed(seed + self.number)  # or every worker would draw the same numbers
        np.random.seed(seed + self.number)

    def _make(self, recipe: bytes, count: int, workers: int) -> Traits:
        _, settings = cloudpickle.loads(recipe)
        environment = ENVIRONMENT.create(settings.name, settings.part_options, settings)
        self._places = {index: at for at, index in enumerate(range(self.number, count, workers))}
        self._envs: LocalGroup = LocalGroup(environment, len(self._places))
        return self._envs.traits

    def _each(self, method: str, arguments: Mapping[int, Any]) -> dict[int, bytes]:
        own = [index for index in self._places if index in arguments]
        results = getattr(self._envs, method)({self._places[e]: arguments[e] for e in own})
        return dict(zip(own, map(_pickled, results), strict=True))

    def _picture(self, index: int) -> Any:
        with suppress(gymnasium.error.DependencyNotInstalled):
            return self._envs.render(self._places[index]) if index in self._places else None

    def _attributes(self) -> Any:
        return self._envs.attributes()

    def _statistics(self) -> Any:
        return self._envs.statistics()

    def _restore(self, statistics: Any, frozen: bool) -> None:
        self._envs.restore(statistics, frozen=frozen)


class LeftInWorker:
    """Takes the place of an entry of `info` that cannot be pickled, such as a connection."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"`{name}` is of an entry of `info` that cannot leave the process of a slow env; "
            "put plain data in `info`, or set actors.envs=1"
        )


def _pickled(result: Any) -> bytes:
    """Pickles what `reset` or `step` has returned, of which `info` comes last."""
    with suppress(Exception):
        return cloudpickle.dumps(result)
    *rest, info = result
    return cloudpickle.dumps((*rest, {name: _if_picklable(each) for name, each in info.items()}))


def _if_picklable(value: Any) -> Any:
    with suppress(Exception):
        cloudpickle.dumps(value)
        return value
    return LeftInWorker()


def _start(workers: int) -> AsyncVectorEnv:
    """Starts workers that inherit none of this process's connections, and do not run its script."""
    multiprocessing.set_forkserver_preload([__name__, *{"ellm"} & sys.modules.keys()])
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        return AsyncVectorEnv([_Worker] * workers, shared_memory=False, context="forkserver")
    finally:
        sys.modules["__main__"] = script
