"""The `SimilarityService`, in this process or as a Ray actor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import ray

from reward_service.encoder import SentenceEncoder
from reward_service.service import SimilarityService
from reward_service.settings import RewardSettings


class RewardActor(SimilarityService):
    """The service, built from settings. Ray is optional: `RemoteSimilarity` adds it."""

    def __init__(self, settings: RewardSettings) -> None:
        super().__init__(SentenceEncoder(settings.encoder))


class RemoteSimilarity:
    """The one reward actor of a run."""

    def __init__(self, settings: RewardSettings, **actor_options: Any) -> None:
        actor_class: Any = ray.remote(RewardActor)
        self._actor = actor_class.options(**actor_options).remote(settings)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._actor.embed.remote(texts).future().result()

    def cosine(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        return self._actor.cosine.remote(captions, goals).future().result()

    def stop(self) -> None:
        ray.kill(self._actor)
