"""The `CaptionService` as a Ray actor, which all rollout actors share."""

from typing import Any

import numpy as np
import ray

from actors.captioners.service import Batcher, Blueprint, CaptionerError, CaptionService
from actors.settings import CaptionKind
from reward_service.handles import call_patiently


class CaptionerActor:
    """Its weights come with the first call: Ray warns of a large argument to a constructor."""

    def __init__(self) -> None:
        self._batcher: Batcher | None = None

    async def caption(
        self, blueprint: "list[ray.ObjectRef[Blueprint]]", kind: CaptionKind, clips: np.ndarray
    ) -> list[str]:
        """In a list, the reference is not fetched for every call."""
        if self._batcher is None:
            service = CaptionService(await blueprint[0])
            self._batcher = self._batcher or Batcher(service)
        return await self._batcher.caption(kind, clips)


class RemoteCaptioner:
    """While Ray restarts the actor, callers wait."""

    def __init__(self, blueprint: Blueprint, gpus: float, patience: float) -> None:
        actor_class: Any = ray.remote(CaptionerActor)
        self._blueprint = [ray.put(blueprint)]
        self._actor = actor_class.options(
            num_cpus=0, num_gpus=gpus, max_restarts=-1, enable_task_events=False
        ).remote()
        self._patience = patience

    def caption(self, kind: CaptionKind, clips: np.ndarray) -> list[str]:
        return call_patiently(
            lambda: self._actor.caption.remote(self._blueprint, kind, clips),
            self._patience,
            lambda outage: CaptionerError(f"the captioner actor {outage}"),
        )

    def close(self) -> None:
        ray.kill(self._actor)
