"""The frozen sentence encoder."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import torch

from ellm_common.devices import choose_device
from ellm_common.errors import RunError
from reward_service.settings import RewardSettings


class SentenceEncoder:
    """Embeds texts with `reward.encoder`, which it loads when first needed."""

    def __init__(self, settings: RewardSettings) -> None:
        self._settings = settings

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        """Returns a unit vector for each text."""
        return self._model.encode(
            list(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        ).float()

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging as transformers_logging

        transformers_logging.disable_progress_bar()
        name, device = self._settings.encoder, choose_device(self._settings.gpus, "reward")
        options = {"device": device.type, "revision": self._settings.revision}
        with suppress(Exception):  # the network is only for what is not on disk yet
            return SentenceTransformer(name, local_files_only=True, **options)
        try:
            return SentenceTransformer(name, **options)
        except Exception as error:
            raise RunError(f"cannot load reward.encoder {name}: {error}") from error
