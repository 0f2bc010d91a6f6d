"""Runs a coroutine from plain code."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def run_apart(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs it on a thread of its own, as the caller's may have an event loop, as in a notebook.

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
