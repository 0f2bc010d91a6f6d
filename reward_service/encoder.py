"""The frozen sentence encoder."""

from collections.abc import Sequence

import torch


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
