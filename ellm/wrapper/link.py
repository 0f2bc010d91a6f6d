"""A wrapper's way to the hub, behind the interfaces of the services that the core expects."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self

import numpy as np

from ellm.wrapper.hosting import find_hub
from ellm.wrapper.messages import Reply, Request, Update
from ellm.wrapper.saved import Learned
from llm_service.queries import Goals, Query


class Link:
    """It stands for the LLM and for the reward model. Each call waits for its answer."""

    def __init__(self, request: Request) -> None:
        self._hub = find_hub()
        self._member: int = self._hub("join", None, request)

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        answers: Future[list[Goals]] = Future()
        answers.set_result(self._hub("answer", self._member, queries))
        return answers

    def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> Future[Any]:
        raise NotImplementedError("the hub watches the LLM itself")

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._hub("embed", self._member, texts)

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        return self._hub("scores", self._member, captions, goals)

    def update(self, update: Update) -> Reply:
        return self._hub("update", self._member, self._member, update)

    def learned(self) -> Learned:
        return self._hub("learned", self._member)

    def close(self) -> None:
        self._hub("leave", self._member)


class NoCache:
    """The hub looks in the cache, so a wrapper has none of its own."""

    def open(self) -> Self:
        return self

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        return [None] * len(keys)

    def put(self, entries: Mapping[str, Any]) -> None:
        pass
