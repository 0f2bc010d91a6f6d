"""The shared reward model: embeds each string once, and compares strings in batches."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from ellm_common.errors import InputError, UserCodeError, in_brief
from reward_service.encoder import SentenceEncoder
from reward_service.matchers import Judge, Matcher, Verdicts
from reward_service.settings import MATCHER, RewardSettings
from reward_service.vector_cache import VectorCache

MAX_VECTORS = 16_384


@dataclass
class RewardStats:
    """Totals since the service started."""

    incarnation: str = field(default_factory=lambda: uuid.uuid4().hex)
    """An id that changes when the service restarts."""
    batches: int = 0
    pairs: int = 0


class SimilarityService:
    """Embeds and scores texts. It caches vectors on the device, and can recompute all it holds."""

    def __init__(
        self,
        settings: RewardSettings,
        encode: Callable[[Sequence[str]], torch.Tensor] | None = None,
        *,
        verdicts: Verdicts | None = None,
    ) -> None:
        """`verdicts` is for `reward.matcher=judge`."""
        self._settings = settings
        self._verdicts = verdicts
        self._vectors = VectorCache(encode or SentenceEncoder(settings), MAX_VECTORS)
        self._stats = RewardStats()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed(texts).cpu().numpy()

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> np.ndarray:
        self._stats.batches += 1
        self._stats.pairs += len(captions) * len(goals)
        scores = np.asarray(self._matcher.scores(list(captions), list(goals)), np.float32)
        shape = (len(captions), len(goals))
        if scores.shape != shape or not np.isfinite(scores).all():
            raise UserCodeError(
                f"scores() must give finite numbers as {shape}, not {in_brief(scores)}"
            )
        return scores

    def stats(self) -> RewardStats:
        return replace(self._stats)

    @cached_property
    def _matcher(self) -> Matcher:
        if self._settings.matcher == "judge" and self._verdicts:
            return Judge(self._embed, self._verdicts)
        if self._settings.matcher == "judge":
            raise InputError("this needs no LLM, and so no judge: set reward.matcher=cosine")
        return MATCHER.create(self._settings.matcher, self._settings.options, self._embed)

    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        return torch.stack(self._vectors(texts))
