"""The `SimilarityService`, as a Ray actor."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np
import ray

from ellm_common.ray_actors import call_patiently, start_service
from reward_service.matchers import Verdicts
from reward_service.service import RewardStats, SimilarityService
from reward_service.settings import RewardSettings


class RewardActor(SimilarityService):
    """The reward service as a Ray actor. Ray names its process after this class."""

    def judged_scores(
        self, captions: Sequence[str], goals: Sequence[str], verdicts: Verdicts | None
    ) -> np.ndarray:
        """Scores with a judge that comes with each call, as a restart may lose Ray's handles."""
        self._verdicts = self._verdicts or verdicts
        return self.scores(captions, goals)


class RemoteSimilarity:
    """The one reward actor of a run. While Ray restarts it, callers wait: none guesses a reward."""

    def __init__(
        self, settings: RewardSettings, patience: float, verdicts: Verdicts | None = None
    ) -> None:
        self._actor = start_service(RewardActor, settings, num_gpus=settings.gpus)
        self._verdicts = verdicts if settings.matcher == "judge" else None
        self._call = partial(call_patiently, patience=patience, name="the reward actor")
        self._actor.embed.remote(["load now, while the other actors start"])

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._call(self._actor.embed, texts)

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        return self._call(self._actor.judged_scores, captions, goals, self._verdicts)

    def stats(self) -> Future[RewardStats]:
        return self._actor.stats.remote().future()

    def close(self) -> None:
        ray.kill(self._actor)
