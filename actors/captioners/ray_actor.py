"""The `CaptionService` as a Ray actor, which all rollout actors share."""

from functools import partial

import numpy as np
import ray

from actors.captioners.service import Batcher, CaptionerSpec, CaptionService
from actors.settings import CaptionKind
from ellm_common.ray_actors import call_patiently, start_service


class CaptionerActor:
    """Gets its weights with the first call, as Ray warns of a large constructor argument."""

    def __init__(self, gpus: float) -> None:
        self._gpus = gpus
        self._batcher: Batcher | None = None

    async def caption(
        self, spec: "list[ray.ObjectRef[CaptionerSpec]]", kind: CaptionKind, clips: np.ndarray
    ) -> list[str]:
        """Captions clips. `spec` comes in a list, so that Ray does not fetch it for every call."""
        if self._batcher is None:
            service = CaptionService(await spec[0], self._gpus)
            self._batcher = self._batcher or Batcher(service)
        return await self._batcher.caption(kind, clips)


class RemoteCaptioner:
    """A handle to the captioner actor. While Ray restarts the actor, callers wait."""

    def __init__(self, spec: CaptionerSpec, gpus: float, patience: float) -> None:
        self._spec = [ray.put(spec)]
        self._actor = start_service(CaptionerActor, gpus, num_gpus=gpus)
        self._call = partial(call_patiently, patience=patience, name="the captioner actor")

    def caption(self, kind: CaptionKind, clips: np.ndarray) -> list[str]:
        return self._call(self._actor.caption, self._spec, kind, clips)

    def close(self) -> None:
        ray.kill(self._actor)
