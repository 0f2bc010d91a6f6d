"""The frozen sentence encoder."""

from collections.abc import Sequence
from functools import cached_property

import torch

from reward_service.service import RewardError, SimilarityService
from reward_service.settings import RewardSettings


class SentenceEncoder:
    """Runs on the GPU if this process has one."""

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging as transformers_logging

        transformers_logging.disable_progress_bar()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._model = SentenceTransformer(name, device=device, local_files_only=True)
        except (OSError, ValueError):
            self._model = SentenceTransformer(name, device=device)

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        """One unit vector for each text."""
        return self._model.encode(
            list(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        ).float()


class EncoderSimilarity(SimilarityService):
    """The service, with the encoder that the settings name. That loads when first needed."""

    def __init__(self, settings: RewardSettings) -> None:
        super().__init__(self._encode_texts)
        self._name = settings.encoder

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        try:
            return SentenceEncoder(self._name)
        except Exception as error:
            raise RewardError(f"cannot load reward.encoder {self._name}: {error}") from error

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        return self._encoder(texts)
