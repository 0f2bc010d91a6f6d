"""Brings a cache that only the driver's node can open, a socket or a file, to all other nodes."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ellm_common.ray_actors import start_service
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheError, Entry
from llm_service.queries import Goals

TIMEOUT_SECONDS = 20


class CacheActor:
    def __init__(self, address: CacheAddress) -> None:
        self._cache = address.open()

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        return self._cache.get(keys)

    def put(self, entries: Mapping[str, Entry]) -> None:
        self._cache.put(entries)


@contextmanager
def relay(address: CacheAddress) -> Iterator["RelayedCache"]:
    """Serves the cache through a Ray actor on this node, with no new port to secure."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    name = f"ellm-cache-{uuid.uuid4().hex}"
    actor = start_service(CacheActor, address, name=name, scheduling_strategy=here)
    try:
        yield RelayedCache(name)
    finally:
        ray.kill(actor)


class RelayedCache:
    """Reaches the relay actor by name, as Ray may fail to restart an actor that holds a handle."""

    def __init__(self, name: str) -> None:
        self._name = name

    def open(self) -> "RelayedCache":
        return self

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        return _result(ray.get_actor(self._name).get.remote(keys))

    def put(self, entries: Mapping[str, Entry]) -> None:
        _result(ray.get_actor(self._name).put.remote(entries))


def _result(reference: Any) -> Any:
    try:
        return reference.future().result(TIMEOUT_SECONDS)
    except (RayError, TimeoutError) as error:
        reason = getattr(error, "cause", None) or type(error).__name__
        raise CacheError(f"the cache's relay: {reason}") from None
