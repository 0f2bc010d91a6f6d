"""The `SimilarityService`, as a Ray actor."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError

from reward_service.encoder import EncoderSimilarity
from reward_service.service import RewardError, RewardStats
from reward_service.settings import RewardSettings

RETRY_SECONDS = 0.5


class RewardActor(EncoderSimilarity):
    """Ray names its process after this class."""


class RemoteSimilarity:
    """The one reward actor of a run. While Ray restarts it, callers wait: none guesses a reward."""

    def __init__(self, settings: RewardSettings, patience: float) -> None:
        actor_class: Any = ray.remote(RewardActor)
        self._actor = actor_class.options(
            num_cpus=0, num_gpus=settings.gpus, max_restarts=-1, enable_task_events=False
        ).remote(settings)
        self._patience = patience
        self._actor.embed.remote(["load now, while the other actors start"])

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._call("embed", texts)

    def cosine(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        return self._call("cosine", captions, goals)

    def stats(self) -> Future[RewardStats]:
        return self._actor.stats.remote().future()

    def close(self) -> None:
        ray.kill(self._actor)

    def _call(self, method: str, *arguments: Sequence[str]) -> np.ndarray:
        return call_patiently(
            lambda: getattr(self._actor, method).remote(*arguments),
            self._patience,
            lambda outage: RewardError(f"the reward actor {outage}"),
        )


def call_patiently(
    call: Callable[[], Any], patience: float, failure: Callable[[str], Exception]
) -> Any:
    """Repeats a remote call while its actor is down, for at most `patience` seconds."""
    down_since = None
    while True:
        try:
            return call().future().result()
        except RayTaskError:
            raise
        except RayError as error:
            down_since = down_since or time.monotonic()
            if (outage := time.monotonic() - down_since) > patience:
                reason = str(error).strip().partition("\n")[0]
                raise failure(f"has been down for {outage:.0f} s: {reason}") from None
            time.sleep(RETRY_SECONDS)
