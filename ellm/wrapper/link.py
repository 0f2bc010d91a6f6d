"""A wrapper's way to the hub, behind the interfaces of the services that the core expects."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self

import numpy as np

from ellm.wrapper.ending import program_failure
from ellm.wrapper.hosting import find_hub
from ellm.wrapper.messages import Reply, Request, Update
from ellm.wrapper.saved import Learned
from ellm_common.errors import RunError
from llm_service.queries import Goals, Query


class Link:
    """It stands for the LLM and for the reward model. Each call waits for its answer."""

    def __init__(self, request: Request) -> None:
        self._hub = find_hub()
        self._member: int = self._hub("join", None, request)
        self._is_open = True

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        answers: Future[list[Goals]] = Future()
        answers.set_result(self._call("answer", queries))
        return answers

    def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> Future[Any]:
        raise NotImplementedError("the hub watches the LLM itself")

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._call("embed", texts)

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        return self._call("scores", captions, goals)

    def update(self, update: Update) -> Reply:
        return self._call("update", self._member, update)

    def learned(self, *, finish: bool) -> Learned:
        return self._call("learned", finish)

    def close(self) -> None:
        self._is_open = False
        self._hub("leave", self._member, program_failure())

    def _call(self, name: str, *arguments: Any) -> Any:
        if not self._is_open:
            raise RunError("this wrapper is closed; step it and score with it before close()")
        return self._hub(name, self._member, *arguments)


class NoCache:
    """The hub looks in the cache, so a wrapper has none of its own."""

    def open(self) -> Self:
        return self

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        return [None] * len(keys)

    def put(self, entries: Mapping[str, Any]) -> None:
        pass
