"""The frozen sentence encoder."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import torch

from ellm_common.errors import RunError


class SentenceEncoder:
    """It loads when first needed, on the GPU if this process has one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        """One unit vector for each text."""
        return self._model.encode(
            list(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        ).float()

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging as transformers_logging

        transformers_logging.disable_progress_bar()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        with suppress(Exception):  # the network is only for what is not on disk yet
            return SentenceTransformer(self._name, device=device, local_files_only=True)
        try:
            return SentenceTransformer(self._name, device=device)
        except Exception as error:
            raise RunError(f"cannot load reward.encoder {self._name}: {error}") from error
