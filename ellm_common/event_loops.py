"""Runs a coroutine from plain code."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def run_apart(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on its own thread, since the caller's may already have an event loop.

    A caller that is interrupted does not wait for that thread, and nor does its process.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(asyncio.run(coroutine))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="ellm-apart", daemon=True).start()
    return outcome.result()
